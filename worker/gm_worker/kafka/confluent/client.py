"""The consumer, with a cluster and a Writer beside it."""

import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import cached_property, partial
from operator import itemgetter
from typing import Any

from confluent_kafka import (
    OFFSET_BEGINNING,
    OFFSET_END,
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    TopicPartition,
)

from gm_worker.kafka.confluent.cluster import ConfluentCluster
from gm_worker.kafka.confluent.config import consumer_config, producer_config, shared_config
from gm_worker.kafka.confluent.failures import DENIED, PASSING, checked, checking_settings, translated, within
from gm_worker.kafka.confluent.meter import FetchMeter
from gm_worker.kafka.confluent.writer import Writer
from gm_worker.kafka.contract import (
    BATCH_BYTES,
    Aborted,
    Batch,
    Bookmark,
    Disconnected,
    Fetches,
    Limits,
    Listener,
    Offsets,
    Outgoing,
    OutOfRange,
    known_times,
)

_LARGE_BYTES = 4096


def _headers(messages: list[Any]) -> list[Any]:
    try:
        return list(map(Message.headers, messages))
    except (SystemError, UnicodeError):  # The client cannot give any of a record's if one name is not UTF-8.
        return [_headers([message])[0] for message in messages] if len(messages) > 1 else [None]


class ConfluentClient:
    def __init__(self, topic: str, group: str | None, config: Mapping[str, str]) -> None:
        self._topic, self._config = topic, shared_config(config)
        self._group = group or "gm-worker.peek"  # librdkafka has no consumer without one.
        self.cluster = ConfluentCluster(self._config, topic)
        self.largest_request_bytes = int(config.get("message.max.bytes", 0)) or None
        self._limits, self._meter = Limits(), FetchMeter()
        self._listener: Listener | None = None
        self._failure: BaseException | None = None  # Met in a callback, raised when the call returns.

    def set_limits(self, limits: Limits) -> None:
        self._limits = self.cluster.limits = limits

    @cached_property
    def _consumer(self) -> Consumer:
        with checking_settings():
            return Consumer(
                consumer_config(self._config, self._limits, self._group) | {"stats_cb": self._meter.read}
            )

    def offset_ranges(self, partitions: Collection[int]) -> dict[int, range]:
        # Asking for the offsets at these two "times" gives the two ends of all partitions at once.
        lows, highs = (self.offsets_at(partitions, end) for end in (OFFSET_BEGINNING, OFFSET_END))
        return {partition: range(lows[partition], highs[partition]) for partition in partitions}

    def offsets_at(self, partitions: Collection[int], time_ms: int) -> Offsets:
        places = self._ask("offsets_for_times", dict.fromkeys(partitions, time_ms))
        return {place.partition: place.offset for place in places}

    def committed(self, partitions: Collection[int]) -> dict[int, Bookmark]:
        places = self._ask("committed", dict.fromkeys(partitions, 0))
        return {place.partition: Bookmark(place.offset, place.metadata or "") for place in places}

    def _ask(self, call: str, question: Offsets) -> list[TopicPartition]:
        """The answers that hold an offset."""
        if not question:
            return []
        deadline = time.monotonic() + self._limits.write_s
        with translated():
            while True:
                try:
                    places = getattr(self._consumer, call)(self._places(question), self._limits.settle_s)
                    return [place for place in checked(places) if place.offset >= 0]
                except KafkaException as error:
                    if error.args[0].code() not in PASSING or time.monotonic() > deadline:
                        raise
                time.sleep(0.1)

    def _places(self, offsets: Offsets, *note: Any) -> list[TopicPartition]:
        return [TopicPartition(self._topic, *place, *note) for place in offsets.items()]

    def join(self, listener: Listener) -> None:
        def callback(handle: Callable[[list[int]], None]) -> Callable[[Consumer, list[TopicPartition]], None]:
            def guarded(_consumer: Consumer, places: list[TopicPartition]) -> None:
                try:
                    if self._listener and not self._failure:
                        handle([place.partition for place in places])
                except Exception as error:
                    self._failure = error

            return guarded

        def start_reading(partitions: list[int]) -> None:
            starts = listener.on_assigned(partitions)
            # librdkafka wants all that the group has given, so the ones left out are paused.
            unread = {partition: OFFSET_END for partition in partitions if partition not in starts}
            self._consumer.incremental_assign(self._places(starts | unread))
            self._consumer.pause(self._places(unread))

        self._listener = listener
        self._consumer.subscribe(
            [self._topic],
            on_assign=callback(start_reading),
            on_revoke=callback(lambda gone: listener.on_revoked(gone, may_commit=True)),
            on_lost=callback(lambda gone: listener.on_revoked(gone, may_commit=False)),
        )

    def assign(self, starts: Offsets) -> None:
        self._consumer.assign(self._places(starts))

    def poll(self, size: int, *, idle_s: float, fill_s: float) -> Batch:
        with translated():
            # consume() waits out its whole timeout, so the batch's clock starts at its first record.
            messages: list[Any] = self._consumer.consume(1, idle_s)
            if messages and len(messages[0]) > _LARGE_BYTES:
                size = min(size, BATCH_BYTES // len(messages[0]))
            if messages and size > 1:
                messages += self._consumer.consume(size - 1, fill_s)
            if self._failure:
                raise (
                    Disconnected(str(self._failure)) if isinstance(self._failure, Aborted) else self._failure
                )
            if any(map(Message.error, messages)):
                messages = [message for message in messages if self._is_record(message)]
        columns: Any = (Message.value, Message.key, Message.partition, Message.offset)
        times = known_times(list(map(itemgetter(1), map(Message.timestamp, messages))))
        return Batch(*(list(map(column, messages)) for column in columns), times, _headers(messages))  # type: ignore[call-arg]

    def _is_record(self, message: Any) -> bool:
        error = message.error()
        if error is None:
            return True
        if error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED and not self._listener:
            return False  # librdkafka looks the group up even for a reader that never joins it.
        if error.code() in DENIED:
            raise KafkaException(error)
        if error.code() == KafkaError._AUTO_OFFSET_RESET:
            raise OutOfRange(f"Partition {message.partition()} no longer has the next offset.")
        if error.code() != KafkaError._MAX_POLL_EXCEEDED:  # That one also arrives as lost partitions.
            # Reading on could pass over records that failed their checksum.
            raise Disconnected(f"Kafka failed: {error.str()}.")
        return False

    def seek(self, partition: int, offset: int) -> bool:
        with translated():
            try:
                self._consumer.seek(TopicPartition(self._topic, partition, offset))
            except KafkaException as error:
                if error.args[0].code() != KafkaError._STATE:
                    raise
                return False
        return True

    def position(self, partition: int) -> int | None:
        offset = self._consumer.position([TopicPartition(self._topic, partition)])[0].offset
        return offset if offset >= 0 else None

    def end(self, partition: int) -> int | None:
        end = self._consumer.get_watermark_offsets(TopicPartition(self._topic, partition), cached=True)[1]
        return end if end >= 0 else None

    def fetches(self) -> Fetches | None:
        return None if "fetch.max.bytes" in self._config else self._meter.latest

    def start_producing(
        self,
        *,
        transactional_id: str | None,
        max_bytes: int,
        batch_bytes: int,
        on_progress: Callable[[], None],
    ) -> None:
        batch_bytes = min(batch_bytes, int(self._config.get("batch.size", batch_bytes)))
        sizes = {"message.max.bytes": max(max_bytes, 1000), "batch.size": batch_bytes}
        config = producer_config(self._config, self._limits, transactional_id) | sizes
        self._writer = Writer(config, self._limits, on_progress)

    def send(self, outgoing: Outgoing) -> None:
        self._writer.send(outgoing)

    def commit(self, offsets: Offsets, note: str, confirm: Callable[[], object]) -> None:
        with translated():
            if not self._writer.is_transactional:
                self._writer.flush()
                confirm()
                checked(self._consumer.commit(offsets=self._places(offsets, note), asynchronous=False))
                return
            membership = self._consumer.consumer_group_metadata()
            # With no member id the broker would take these offsets from anyone, a zombie included.
            if not self._consumer.memberid():
                raise Aborted("this worker is no longer in the group")
            self._writer.commit_transaction(self._places(offsets, note), membership, confirm)

    def abort(self) -> None:
        self._writer.abort()

    def close(self) -> None:
        def close_part(name: str) -> None:
            if (part := vars(self).pop(name, None)) is not None:
                part.close()

        self._listener = None
        self.cluster.close()
        for name in ("_writer", "_consumer"):  # Each waits for a broker that may never answer.
            with suppress(KafkaException, Disconnected):
                within(self._limits.request_s, partial(close_part, name))
