"""Connects, runs the loop, and connects again after a failure."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial

from gm_worker.kafka.clients import open_client
from gm_worker.kafka.config import kafka_config
from gm_worker.kafka.contract import Client, Disconnected, OutOfRange
from gm_worker.settings.stream import ConnectionSettings, StreamSettings
from gm_worker.streaming.loop import Loop
from gm_worker.streaming.offsets import FinishLine
from gm_worker.streaming.probation import Probation
from gm_worker.streaming.topics import existing_partitions
from gm_worker.streaming.work import Observer, Stage
from gmcnn.errors import UserError

log = logging.getLogger(__name__)

_RETRY_S = 0.5


class Outage(UserError):
    """Kafka has been failing for too long. Unlike a wrong setting, starting again may help."""


@contextmanager
def connected(settings: ConnectionSettings, topic: str) -> Iterator[Client]:
    """A client for one short job, where any failure is the user's to hear of."""
    try:
        with closing(open_client(settings, topic, "gm-worker.peek", kafka_config(settings))) as client:
            yield client
    except Disconnected as error:
        raise UserError(str(error)) from None


def start_producing(client: Client, max_bytes: list[int], settings: StreamSettings, worker_id: str) -> None:
    is_transactional = settings.loop.delivery == "exactly-once"
    client.start_producing(
        transactional_id=f"{settings.group_id}.{worker_id}" if is_transactional else None,
        max_bytes=max(max_bytes),
        batch_bytes=min(max_bytes) - 100,
    )


def _is_on_probation(settings: StreamSettings, client: Client, partitions: range) -> bool:
    return not settings.loop.allow_unreadable_start and not client.committed(partitions)


def run_stream(
    settings: StreamSettings,
    make_stage: Callable[[Client, int], Stage],
    *,
    observer: Observer,
    should_stop: Callable[[], bool],
    worker_id: str,
    is_restart: bool = False,
) -> None:
    """`make_stage` gets each new client and the input's partition count.

    No two live processes may share a `worker_id`. One that takes over a dead process's id ends that
    process's open transaction at once. Failing to connect is a UserError at the first start only.
    """
    config = kafka_config(settings.connection)
    finish_line, was_out_of_range = None, False
    has_connected, failing_since = is_restart, None
    while not should_stop():
        loop = None
        observer.progressed()
        try:
            with closing(
                open_client(settings.connection, settings.input.input_topic, settings.group_id, config)
            ) as client:
                partitions = existing_partitions(client, settings.input.input_topic)
                stage = make_stage(client, len(partitions))
                start_producing(
                    client, [topic.max_bytes for topic in stage.destinations], settings, worker_id
                )
                if settings.loop.until_end:
                    finish_line = finish_line or FinishLine(client.offset_ranges(partitions))
                probation = Probation(partial(_is_on_probation, settings, client, partitions))
                loop = Loop(
                    client,
                    stage,
                    settings.loop,
                    observer=observer,
                    probation=probation,
                    finish_line=finish_line,
                    was_out_of_range=was_out_of_range,
                )
                has_connected = True
                log.info(
                    "Ready: group %s reads %s, %s, with %s",
                    settings.group_id,
                    settings.input.input_topic,
                    settings.loop.delivery,
                    settings.connection.client,
                )
                observer.ready(True)
                try:
                    return loop.run(should_stop)
                finally:
                    observer.ready(False)
        except Disconnected as error:
            if not has_connected:
                raise UserError(str(error)) from None
            was_out_of_range = isinstance(error, OutOfRange)
            if failing_since is None or (loop and loop.has_been_healthy):
                failing_since = time.monotonic()
            if time.monotonic() - failing_since > settings.loop.outage_limit_s:
                raise Outage(
                    f"Giving up after {settings.loop.outage_limit_s:.0f} s; nothing is lost. {error}"
                ) from None
            log.warning("%s Connecting again.", error)
            observer.happened("reconnects")
            time.sleep(_RETRY_S)
    return None
