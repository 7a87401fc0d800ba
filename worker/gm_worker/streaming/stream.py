"""Connects, runs the loop, and connects again after a failure."""

import logging
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import NamedTuple

from gm_worker.kafka.contract import Client, Disconnected, IdempotenceRefused, OutOfRange, TopicState
from gm_worker.settings.stream import LoopSettings
from gm_worker.streaming.bookmarks import is_start
from gm_worker.streaming.clock import Clock
from gm_worker.streaming.course import Course, NewClientNeeded
from gm_worker.streaming.lookout import Lookout
from gm_worker.streaming.loop import Loop
from gm_worker.streaming.offsets import FinishLine
from gm_worker.streaming.probation import Probation
from gm_worker.streaming.starts import Starts
from gm_worker.streaming.topics import existing_topic, start_producing
from gm_worker.streaming.work import Observer, Stage
from gmcnn.errors import UserError

log = logging.getLogger(__name__)

_RETRY_S = 0.5


class Outage(UserError):
    """Kafka has been failing for too long. Unlike a wrong setting, starting again may help."""


class Job(NamedTuple):
    """A topic to work through, and what to do with it."""

    topic: str
    group: str
    settings: LoopSettings
    make_stage: Callable[[Client, TopicState], Stage]
    # For a group with no offsets and no --since. It raises UserError if the work may have been done before.
    refuse_repeats: Callable[[Client, TopicState], None]


class Stream:
    """No two live processes may share a `worker_id`.

    One that takes over a dead process's id ends that process's open transaction at once.
    """

    def __init__(
        self, job: Job, open_client: Callable[[], Client], *, worker_id: str, observer: Observer, clock: Clock
    ) -> None:
        self._job, self._open_client, self._observer, self._clock = job, open_client, observer, clock
        self._transactional_id = f"{job.group}.{worker_id}" if job.settings.is_transactional else None
        self._course = Course(
            job.settings, clock, observer, Starts(job.settings.since, clock.time(), observer)
        )
        self._has_connected = False
        self._heard_at = clock.monotonic()
        self._failing_since: float | None = None

    def run(self, should_stop: Callable[[], bool], *, is_restart: bool = False) -> None:
        """Failing to connect is a UserError at the first start only."""
        while not should_stop():
            self._observer.progressed()
            try:
                with closing(self._open_client()) as client:
                    return self._serve(client, should_stop)
            except NewClientNeeded as reason:
                log.info("%s; connecting again", reason)
            except Disconnected as error:
                if not (self._has_connected or is_restart):
                    raise UserError(str(error)) from None
                self._recover(error)
        return None

    def _serve(self, client: Client, should_stop: Callable[[], bool]) -> None:
        job, clock = self._job, self._clock
        topic, stage = self._prepare(client)
        lookout = Lookout(client.cluster, topic, clock)
        loop = Loop(
            client, stage, self._course, lookout, Probation(partial(self._is_new, client, topic), clock)
        )
        self._has_connected = True
        log.info("Ready: group %s reads %s, %s", job.group, job.topic, job.settings.delivery)
        self._observer.ready(True)
        try:
            loop.run(should_stop)
        except Disconnected:
            self._course.link.failed(open_s=loop.timer.open_s)
            self._observer.out_of_touch(clock.monotonic() - lookout.heard_at)
            raise
        finally:
            self._observer.ready(False)
            self._heard_at = lookout.heard_at
            self._failing_since = None if loop.has_been_healthy else self._failing_since

    def _prepare(self, client: Client) -> tuple[TopicState, Stage]:
        job, course = self._job, self._course
        topic = existing_topic(client.cluster, job.topic)
        stage = job.make_stage(client, topic)
        limits = course.link.fit(
            round_trip_s=min(self._time_a_request(client) for _ in range(2)),
            output_partitions=sum(destination.partition_count for destination in stage.destinations),
            input_brokers=len(set(topic.leaders) - {None}),
        )
        log.debug("Connecting with %s", limits)
        client.set_limits(limits)
        self._observer.progressed()
        start_producing(client, stage.destinations, self._transactional_id, self._observer.progressed)
        is_settled = self._has_connected or job.settings.since or stage.destinations[0].is_new
        if not is_settled and not client.committed(topic.partitions):
            job.refuse_repeats(client, topic)
        is_recreated = course.starts.connected(client, topic)
        if job.settings.until_end:
            if is_recreated or not course.finish_line:
                course.finish_line = FinishLine(topic.partitions)
            course.finish_line.draw(client.offset_ranges(course.finish_line.unknown - topic.leaderless))
        return topic, stage

    def _time_a_request(self, client: Client) -> float:
        asked_at = self._clock.monotonic()
        client.cluster.describe(self._job.topic).result()
        return self._clock.monotonic() - asked_at

    def _is_new(self, client: Client, topic: TopicState) -> bool:
        is_guarded = not self._job.settings.allow_unreadable_start
        return is_guarded and all(map(is_start, client.committed(topic.partitions).values()))

    def _recover(self, error: Disconnected) -> None:
        now, limit_s = self._clock.monotonic(), self._job.settings.outage_limit_s
        self._course.starts.was_out_of_range = isinstance(error, OutOfRange)
        if isinstance(error, IdempotenceRefused):
            self._course.link.may_be_idempotent = False
            log.warning("Going on without idempotence, with one request in flight to keep results in order")
        self._failing_since = self._failing_since or now
        if now - self._failing_since > limit_s:
            raise Outage(f"Giving up after {limit_s:.0f} s; nothing is lost. {error}") from None
        log.warning("%s Connecting again.", error)
        self._observer.happened("reconnects")
        self._observer.out_of_touch(now - self._heard_at)
        self._clock.sleep(_RETRY_S)
