"""The consumer and the cluster's metadata, with a Writer beside them."""

import logging
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource
from confluent_kafka.cimpl import NewTopic

from gm_worker.kafka.confluent.failures import DENIED, checked, checking_settings, translated, within
from gm_worker.kafka.confluent.writer import Writer
from gm_worker.kafka.contract import (
    REQUEST_TIMEOUT_S,
    SETTLE_TIMEOUT_S,
    Aborted,
    Batch,
    Disconnected,
    Headers,
    Listener,
    Offsets,
    Outgoing,
    OutOfRange,
    login_refused,
    unreachable,
)

log = logging.getLogger(__name__)

_TUNING = {
    "fetch.queue.backoff.ms": 10,  # The default stalls a fast consumer for a second at a time.
    "queued.max.messages.kbytes": 16_384,
    "queued.min.messages": 20_000,
    "fetch.max.bytes": 8 << 20,
    "queue.buffering.max.kbytes": 65_536,
    "retry.backoff.ms": 10,
    "socket.nagle.disable": True,
}


class _LibrdkafkaLog:
    """Its lines repeat what reaches us as errors, so they show only at the debug level."""

    def log(self, _level: int, message: str, *arguments: object) -> None:
        log.debug(message, *arguments)


class ConfluentClient:
    def __init__(self, topic: str, group: str, config: Mapping[str, str]) -> None:
        self._topic = topic
        self._config: dict[str, Any] = {**_TUNING, **config, "logger": _LibrdkafkaLog()}
        self._listener: Listener | None = None
        self._failure: BaseException | None = None  # Met in a callback, raised when the call returns.
        self._last_error: KafkaError | None = None
        with checking_settings():
            self._consumer = Consumer(self._config | {"group.id": group, "error_cb": self._on_error})

    @cached_property
    def _admin(self) -> AdminClient:
        return AdminClient(self._config)

    def _on_error(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._last_error = error
        if self._listener and (error.fatal() or error.code() == KafkaError._ALL_BROKERS_DOWN):
            self._failure = Disconnected(f"Kafka failed: {error.str()}.")

    def partition_count(self, topic: str) -> int | None:
        deadline = time.monotonic() + REQUEST_TIMEOUT_S
        timeout = 0.5  # Short at first, to report a refused login at once.
        while True:
            with suppress(KafkaException):
                found = self._consumer.list_topics(topic, timeout).topics[topic]
                break
            self._consumer.poll(0)
            cause = self._last_error.str() if self._last_error else "no answer"
            if self._last_error and self._last_error.code() == KafkaError._AUTHENTICATION:
                raise login_refused(cause)
            if (timeout := deadline - time.monotonic()) <= 0:
                raise unreachable(self._config["bootstrap.servers"], cause)
        if found.error and found.error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
            return None
        with translated():
            if found.error:
                raise KafkaException(found.error)
        return len(found.partitions)

    def create_topic(self, topic: str, partitions: int, *, dry_run: bool = False) -> None:
        try:
            self._admin.create_topics(
                [NewTopic(topic, partitions)], validate_only=dry_run, request_timeout=REQUEST_TIMEOUT_S
            )[topic].result()
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise Disconnected(
                    f"The topic {topic} is missing and could not be created "
                    f"({error.args[0].str()}). Create it."
                ) from None

    def topic_config(self, topic: str) -> dict[str, str]:
        resource = ConfigResource(ConfigResource.Type.TOPIC, topic)
        with suppress(KafkaException, KeyError):
            cluster = self._consumer.list_topics(topic, REQUEST_TIMEOUT_S)
            if cluster.controller_id not in cluster.brokers:  # The request would only time out.
                return {}
            answers = self._admin.describe_configs([resource], request_timeout=REQUEST_TIMEOUT_S)
            return {name: entry.value for name, entry in answers[resource].result().items()}
        return {}

    def offset_ranges(self, partitions: Collection[int]) -> dict[int, range]:
        if not partitions:
            return {}
        with translated():
            # Asking for the offsets at the times -2 and -1 gives the two ends of all partitions at once.
            questions = (self._places(dict.fromkeys(partitions, end)) for end in (-2, -1))
            lows, highs = (self._consumer.offsets_for_times(ends, SETTLE_TIMEOUT_S) for ends in questions)
            return {
                low.partition: range(low.offset, high.offset)
                for low, high in zip(checked(lows), checked(highs), strict=True)
            }

    def committed(self, partitions: Collection[int]) -> Offsets:
        if not partitions:
            return {}
        with translated():
            places = checked(
                self._consumer.committed(self._places(dict.fromkeys(partitions, 0)), SETTLE_TIMEOUT_S)
            )
        return {place.partition: place.offset for place in places if place.offset >= 0}

    def _places(self, offsets: Offsets) -> list[TopicPartition]:
        return [TopicPartition(self._topic, partition, offset) for partition, offset in offsets.items()]

    def join(self, listener: Listener) -> None:
        def callback(handle: Callable[[list[int]], None]) -> Callable[[Consumer, list[TopicPartition]], None]:
            def guarded(_consumer: Consumer, places: list[TopicPartition]) -> None:
                try:
                    if self._listener and not self._failure:
                        handle([place.partition for place in places])
                except Exception as error:
                    self._failure = error

            return guarded

        self._listener = listener
        self._consumer.subscribe(
            [self._topic],
            on_assign=callback(
                lambda new: self._consumer.incremental_assign(self._places(listener.on_assigned(new)))
            ),
            on_revoke=callback(lambda gone: listener.on_revoked(gone, may_commit=True)),
            on_lost=callback(lambda gone: listener.on_revoked(gone, may_commit=False)),
        )

    def assign(self, starts: Offsets) -> None:
        self._consumer.assign(self._places(starts))

    def poll(self, size: int, *, idle_s: float, fill_s: float) -> Batch:
        with translated():
            # consume() waits out its whole timeout, so the batch's clock starts at its first record.
            messages: list[Any] = self._consumer.consume(1, idle_s)
            if messages and size > 1:
                messages += self._consumer.consume(size - 1, fill_s)
            if self._failure:
                raise (
                    Disconnected(str(self._failure)) if isinstance(self._failure, Aborted) else self._failure
                )
            if any(map(Message.error, messages)):
                messages = [message for message in messages if self._is_record(message)]
        columns = (Message.value, Message.key, Message.partition, Message.offset)
        return Batch(messages, *(list(map(column, messages)) for column in columns))  # type: ignore[arg-type]

    def _is_record(self, message: Any) -> bool:
        error = message.error()
        if error is None:
            return True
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

    def headers(self, record: Any) -> Headers:
        with suppress(SystemError, UnicodeError):  # A header's name that is not UTF-8.
            return record.headers() or []
        return []

    def timestamp_ms(self, record: Any) -> int:
        return record.timestamp()[1]

    def start_producing(self, *, transactional_id: str | None, max_bytes: int, batch_bytes: int) -> None:
        self.__dict__.pop("_admin", None)  # Its threads and connections are needed no longer.
        batch_bytes = min(batch_bytes, int(self._config.get("batch.size", batch_bytes)))
        sizes = {"message.max.bytes": max(max_bytes, 1000), "batch.size": batch_bytes}
        self._writer = Writer(self._config | sizes, transactional_id)

    def send(self, outgoing: Outgoing) -> None:
        with translated():
            self._writer.send(outgoing)

    def commit(self, offsets: Offsets) -> None:
        with translated():
            if not self._writer.is_transactional:
                self._writer.flush()
                checked(self._consumer.commit(offsets=self._places(offsets), asynchronous=False))
                return
            membership = self._consumer.consumer_group_metadata()
            # With no member id the broker would take these offsets from anyone, a zombie included.
            if not self._consumer.memberid():
                raise Aborted("this worker is no longer in the group")
            self._writer.commit_transaction(self._places(offsets), membership)

    def abort(self) -> None:
        self._writer.abort()

    def close(self) -> None:
        def close_writer() -> None:
            if writer := self.__dict__.pop("_writer", None):
                writer.close()

        self._listener = None
        self.__dict__.pop("_admin", None)
        for step in (close_writer, self._consumer.close):  # Each waits for a broker that may never answer.
            with suppress(KafkaException, Disconnected):
                within(REQUEST_TIMEOUT_S, step)
