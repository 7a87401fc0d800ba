"""`doctor`: tries each thing that `consume` needs, and changes nothing."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from typing import Literal, NamedTuple

from gm_worker.kafka.clients import open_client
from gm_worker.kafka.config import kafka_config
from gm_worker.kafka.contract import Client, Cluster, Disconnected, NotNow, TopicState
from gm_worker.process.runner import repeats_check
from gm_worker.settings.models import ModelSettings
from gm_worker.settings.secrets import masked
from gm_worker.settings.stream import Route, StreamSettings
from gm_worker.settings.worker import Settings
from gm_worker.streaming.bookmarks import committed_offsets
from gm_worker.streaming.routes import check_routes
from gm_worker.streaming.topics import existing_topic
from gm_worker.tagging.tagger import Tagger, warm_up
from gm_worker.tagging.vocabulary_cache import check_redis
from gmcnn.bundle import DEFAULT_STARTERS
from gmcnn.engines.devices import choose_device
from gmcnn.errors import UserError


class Check(NamedTuple):
    check: str
    status: Literal["ok", "failed", "skipped"]
    detail: str  # After a failure, the fix.


def diagnose(settings: Settings) -> Iterator[Check]:
    yield from _check_kafka(settings.stream)
    if registry := settings.stream.input.schema_registry:
        yield _try("schema registry", partial(_ping_registry, registry.get_secret_value()))
    if settings.service.redis:
        yield _try("redis", partial(_ping_redis, settings.service.redis.get_secret_value()))
    else:
        yield Check("redis", "skipped", "not used without --redis")
    device = _try("device", partial(choose_device, settings.models.device))
    yield device
    models = settings.models if device.status == "ok" else settings.models.replace(device="cpu")
    for name in models.model or DEFAULT_STARTERS:
        yield _try("model", partial(_load_model, name, models.device))
    if models.min_score or settings.stream.output.route:
        yield _try("routes and scores", partial(_tasks_named, models, settings.stream.output.routes))
    if models.second_opinion:
        yield _try("second opinion", lambda: f"at most {Tagger(models).slowest_post_s:.2g} s a post")


def _try(name: str, check: Callable[[], str]) -> Check:
    try:
        return Check(name, "ok", check())
    except (UserError, Disconnected, NotNow) as error:
        return _failure(name, error)


def _failure(name: str, error: Exception) -> Check:
    return Check(name, "failed", masked(str(error)))


def _check_kafka(settings: StreamSettings) -> Iterator[Check]:
    connection, name = settings.connection, settings.input.input_topic
    with ExitStack() as stack:
        try:
            config = kafka_config(connection, is_transactional=settings.loop.is_transactional)
            client = stack.enter_context(closing(open_client(connection, name, settings.group_id, config)))
            source = client.cluster.describe(name).result()
        except (UserError, Disconnected) as error:
            yield _failure("brokers and login", error)
            yield Check("topics and transactions", "skipped", "they need the brokers")
            return
        protocol = config.get("security.protocol", "plaintext")
        yield Check("brokers and login", "ok", f"{connection.brokers}, {protocol}")
        yield _try("input topic", partial(_input, client, settings))
        yield _try("output topic", partial(_output, client.cluster, settings.output.results, source))
        yield _try(
            "dead-letter topic", partial(_output, client.cluster, settings.output.dead_letters, source)
        )
        for topic in dict.fromkeys(route.topic for route in settings.output.routes):
            yield _try("routed topic", partial(_output, client.cluster, topic, source))
        if settings.loop.is_transactional:
            yield _try("transactions", partial(_transactions, client, settings.group_id))
        else:
            yield Check("transactions", "skipped", "not used at-least-once")


def _input(client: Client, settings: StreamSettings) -> str:
    topic = existing_topic(client.cluster, settings.input.input_topic)
    if topic.leaderless:
        raise UserError(f"Partitions {sorted(topic.leaderless)} have no leader. Check the cluster's health.")
    committed = committed_offsets(client, topic, topic.partitions)
    if not (committed or settings.loop.since) and client.cluster.describe(settings.output.results).result():
        repeats_check(settings)(client, topic)
    lag = sum(
        len(range(max(committed.get(partition, 0), offsets.start), offsets.stop))
        for partition, offsets in client.offset_ranges(topic.partitions).items()
    )
    return f"{len(topic.partitions)} partitions; the group {settings.group_id} is {lag:,} behind"


def _output(cluster: Cluster, name: str, source: TopicState | None) -> str:
    if topic := cluster.describe(name).result():
        return f"{name} has {len(topic.partitions)} partitions"
    cluster.create_topic(name, 1, source.replicas if source else 1, {}, dry_run=True)
    return f"{name} is missing, and will be created"


def _transactions(client: Client, group: str) -> str:
    client.start_producing(
        transactional_id=f"{group}.doctor-{uuid.uuid4().hex}",
        max_bytes=1_000_000,
        batch_bytes=1_000_000,
        on_progress=lambda: None,
    )
    return "available"


def _ping_redis(url: str) -> str:
    check_redis(url)
    return "reachable"


def _load_model(name: str, device: str) -> str:
    (model,) = Tagger(ModelSettings(model=[name], device=device)).models
    warm_up([model])
    return f"{name}: {model}"


def _tasks_named(models: ModelSettings, routes: list[Route]) -> str:
    check_routes(routes, Tagger(models).models)
    return "every task and label that they name is served"


def _ping_registry(url: str) -> str:
    from gm_worker.kafka.registry import Registry

    Registry(url).check()
    return "reachable"
