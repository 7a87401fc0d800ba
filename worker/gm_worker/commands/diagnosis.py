"""`doctor`: tries each thing that `consume` needs, and changes nothing."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Literal, NamedTuple

from gm_worker.kafka.clients import open_client
from gm_worker.kafka.config import kafka_config
from gm_worker.kafka.contract import Client, Disconnected
from gm_worker.process.runner import start_producing
from gm_worker.settings.secrets import masked
from gm_worker.settings.stream import StreamSettings
from gm_worker.settings.worker import Settings
from gm_worker.streaming.topics import existing_partitions
from gm_worker.tagging.tagger import ServedModel
from gm_worker.tagging.vocabulary_cache import open_redis
from gmcnn.bundle import starter_names
from gmcnn.engines.devices import choose_device
from gmcnn.errors import UserError


class Check(NamedTuple):
    check: str
    status: Literal["ok", "failed", "skipped"]
    detail: str  # After a failure, the fix.


def diagnose(settings: Settings) -> Iterator[Check]:
    yield from _check_kafka(settings.stream)
    if settings.service.redis:
        yield _try("redis", partial(_ping_redis, settings.service.redis.get_secret_value()))
    else:
        yield Check("redis", "skipped", "not used without --redis")
    device = _try("device", partial(choose_device, settings.models.device))
    yield device
    for name in settings.models.model or starter_names():
        yield _try("model", partial(_load_model, name, device.detail if device.status == "ok" else "cpu"))


def _try(name: str, check: Callable[[], str]) -> Check:
    try:
        return Check(name, "ok", check())
    except (UserError, Disconnected) as error:
        return Check(name, "failed", masked(str(error)))


def _check_kafka(settings: StreamSettings) -> Iterator[Check]:
    with ExitStack() as stack:
        clients: list[Client] = []

        def connect() -> str:
            clients.append(
                open_client(
                    settings.connection,
                    settings.input.input_topic,
                    settings.group_id,
                    kafka_config(settings.connection),
                )
            )
            stack.callback(clients[0].close)
            clients[0].partition_count(settings.input.input_topic)
            return f"{settings.connection.brokers}, {kafka_config(settings.connection).get('security.protocol', 'plaintext')}"

        yield (brokers := _try("brokers and login", connect))
        if brokers.status == "failed":
            yield Check("topics and transactions", "skipped", "they need the brokers")
            return
        client = clients[0]
        yield _try("input topic", partial(_input, client, settings))
        yield _try("output topic", partial(_output, client, settings.output.results))
        yield _try("dead-letter topic", partial(_output, client, settings.output.dead_letters))
        if settings.loop.delivery == "exactly-once":
            yield _try("transactions", partial(_transactions, client, settings))
        else:
            yield Check("transactions", "skipped", "not used at-least-once")


def _input(client: Client, settings: StreamSettings) -> str:
    partitions = existing_partitions(client, settings.input.input_topic)
    committed = client.committed(partitions)
    lag = sum(
        len(range(committed.get(partition, offsets.start), offsets.stop))
        for partition, offsets in client.offset_ranges(partitions).items()
    )
    return f"{len(partitions)} partitions; the group {settings.group_id} is {lag:,} behind"


def _output(client: Client, topic: str) -> str:
    if count := client.partition_count(topic):
        return f"{topic} has {count} partitions"
    client.create_topic(topic, 1, dry_run=True)
    return f"{topic} is missing, and will be created"


def _transactions(client: Client, settings: StreamSettings) -> str:
    start_producing(client, [1_000_000], settings, f"doctor-{uuid.uuid4().hex}")
    return "available"


def _ping_redis(url: str) -> str:
    import redis

    try:
        with open_redis(url, timeout_s=2) as client:
            client.ping()
    except (redis.RedisError, OSError) as error:
        raise UserError(
            f"Cannot use Redis ({error}). Check the host, port and password in --redis; TLS needs rediss://."
        ) from None
    return "reachable"


def _load_model(name: str, device: str) -> str:
    model = ServedModel(name, device)
    model.warm_up()
    return f"{name}: {model.task}, {model.fingerprint}, with the {model.classifier.engine.name} engine"
