"""Gives the stream and the browsing commands their real clients and clock."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial

from gm_worker.kafka.clients import open_client
from gm_worker.kafka.config import kafka_config
from gm_worker.kafka.contract import Client, Disconnected, NotNow, TopicState, Unframe
from gm_worker.settings.stream import ConnectionSettings, InputSettings, StreamSettings
from gm_worker.streaming.repeats import refuse_tagging_again
from gm_worker.streaming.stream import Job, Stream
from gm_worker.streaming.work import Observer, Stage
from gmcnn.errors import UserError


def _open_browser(settings: ConnectionSettings, topic: str) -> Client:
    return open_client(settings, topic, None, kafka_config(settings))


@contextmanager
def connected(settings: ConnectionSettings, topic: str) -> Iterator[Client]:
    """A client for one short job, where any failure is the user's to hear of."""
    try:
        with closing(_open_browser(settings, topic)) as client:
            yield client
    except (Disconnected, NotNow) as error:
        raise UserError(str(error)) from None


def open_unframer(settings: InputSettings) -> Unframe | None:
    if not settings.schema_registry:
        return None
    from gm_worker.kafka.registry import Registry

    return Registry(settings.schema_registry.get_secret_value()).unframe


def tagging_job(settings: StreamSettings, make_stage: Callable[[Client, TopicState], Stage]) -> Job:
    return Job(
        settings.input.input_topic, settings.group_id, settings.loop, make_stage, repeats_check(settings)
    )


def repeats_check(settings: StreamSettings) -> Callable[[Client, TopicState], None]:
    browser = partial(_open_browser, settings.connection)
    return partial(refuse_tagging_again, settings.group_id, settings.output.results, browser)


def open_stream(connection: ConnectionSettings, job: Job, *, worker_id: str, observer: Observer) -> Stream:
    config = kafka_config(connection, is_transactional=job.settings.is_transactional)
    connect = partial(open_client, connection, job.topic, job.group, config)
    return Stream(job, connect, worker_id=worker_id, observer=observer, clock=time)
