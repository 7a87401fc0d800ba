"""The default client: confluent-kafka, which is librdkafka."""

import logging
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import repeat
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource
from confluent_kafka.cimpl import NewTopic

from gm_worker.streaming.client import (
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
from gmcnn.errors import UserError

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
# A dead worker's open transaction holds up readers for this long, plus the broker's 10 s sweep.
_TRANSACTION_TIMEOUT_MS = 7000
_COMMIT_TIMEOUT_S = 15.0

_DENIED = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
}
_MEMBERSHIP_CHANGED = {
    KafkaError.REBALANCE_IN_PROGRESS,
    KafkaError.ILLEGAL_GENERATION,
    KafkaError.UNKNOWN_MEMBER_ID,
    KafkaError._ASSIGNMENT_LOST,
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
        self._undelivered: KafkaError | None = None
        self._is_transactional = self._in_transaction = False
        try:
            self._consumer = Consumer(self._config | {"group.id": group, "error_cb": self._on_error})
        except KafkaException as error:
            raise UserError(
                f"A Kafka setting is wrong: {error.args[0].str()}. Check --kafka and --kafka-config."
            ) from None

    @cached_property
    def _admin(self) -> AdminClient:
        return AdminClient(self._config)

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except KafkaException as exception:
            error = exception.args[0]
            if error.code() in _DENIED:
                raise UserError(
                    f"Kafka refused access ({error.str()}). Grant the rights in docs/operating.md."
                ) from None
            if not error.fatal() and (error.txn_requires_abort() or error.code() in _MEMBERSHIP_CHANGED):
                raise Aborted(error.str()) from None
            raise Disconnected(f"Kafka failed: {error.str()}.") from None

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
        with self._translated():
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
            answer = self._admin.describe_configs([resource], request_timeout=REQUEST_TIMEOUT_S)[
                resource
            ].result()
            return {name: entry.value for name, entry in answer.items()}
        return {}

    def offset_ranges(self, partitions: Collection[int]) -> dict[int, range]:
        with self._translated():
            # Asking for the offsets at the times -2 and -1 gives the two ends of all partitions at once.
            lows, highs = (
                self._consumer.offsets_for_times(
                    self._places(dict.fromkeys(partitions, end)), SETTLE_TIMEOUT_S
                )
                if partitions
                else []
                for end in (-2, -1)
            )
            return {
                low.partition: range(low.offset, high.offset)
                for low, high in zip(_sound(lows), _sound(highs), strict=True)
            }

    def committed(self, partitions: Collection[int]) -> Offsets:
        if not partitions:
            return {}
        with self._translated():
            places = _sound(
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
        with self._translated():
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
        if error.code() in _DENIED:
            raise KafkaException(error)
        if error.code() == KafkaError._AUTO_OFFSET_RESET:
            raise OutOfRange(f"Partition {message.partition()} no longer has the next offset.")
        if error.code() != KafkaError._MAX_POLL_EXCEEDED:  # That one also arrives as lost partitions.
            # Reading on could pass over records that failed their checksum.
            raise Disconnected(f"Kafka failed: {error.str()}.")
        return False

    def seek(self, partition: int, offset: int) -> bool:
        with self._translated():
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
        config = self._config | {
            "message.max.bytes": max(max_bytes, 1000),
            "batch.size": batch_bytes,
            "on_delivery": self._on_undelivered,
            "delivery.report.only.error": True,
        }
        if transactional_id:
            config = {
                "transaction.timeout.ms": _TRANSACTION_TIMEOUT_MS,
                **config,
                "transactional.id": transactional_id,
            }
        try:
            self._producer = Producer(config)
        except KafkaException as error:
            raise UserError(
                f"A Kafka setting is wrong: {error.args[0].str()}. Check --kafka and --kafka-config."
            ) from None
        self._is_transactional = bool(transactional_id)
        try:
            if transactional_id:
                self._producer.init_transactions(_COMMIT_TIMEOUT_S)
        except KafkaException as error:
            raise Disconnected(
                f"The cluster cannot do transactions ({error.args[0].str()}). It needs as many brokers as "
                "transaction.state.log.replication.factor, and this login needs rights to the "
                "transactional ids that begin with the group's name. "
                "Mend that, or give --delivery at-least-once."
            ) from None

    def _on_undelivered(self, error: KafkaError | None, _message: Message) -> None:
        self._undelivered = self._undelivered or error

    def _begin(self) -> None:
        if self._is_transactional and not self._in_transaction:
            self._producer.begin_transaction()
            self._in_transaction = True

    def send(self, outgoing: Outgoing) -> None:
        # produce_batch is no faster, and loses records in silence when the queue is full.
        produce, topic = self._producer.produce, outgoing.topic
        records = zip(
            outgoing.values,
            outgoing.keys,
            outgoing.partitions,
            outgoing.headers or repeat(None),
            strict=False,
        )
        with self._translated():
            self._begin()
            for value, key, partition, headers in records:
                while True:
                    try:
                        if headers is None:
                            produce(topic, value, key, partition)
                        else:
                            produce(topic, value, key, partition, headers=headers)  # type: ignore[arg-type]
                        break
                    except BufferError:
                        if not len(self._producer):
                            raise UserError(
                                "A record is larger than queue.buffering.max.kbytes. Raise that setting."
                            ) from None
                        self._flush()
                    except KafkaException as error:
                        if error.args[0].code() == KafkaError._STATE:  # The transaction has already failed.
                            raise Aborted(error.args[0].str()) from None
                        raise

    def _flush(self) -> None:
        waiting = self._producer.flush(_COMMIT_TIMEOUT_S)
        if self._undelivered and self._undelivered.code() in _DENIED:
            raise KafkaException(self._undelivered)
        if waiting or self._undelivered:
            cause = self._undelivered.str() if self._undelivered else "no answer"
            raise Disconnected(f"Kafka did not take the results: {cause}.")

    def commit(self, offsets: Offsets) -> None:
        with self._translated():
            if not self._is_transactional:
                self._flush()
                _sound(self._consumer.commit(offsets=self._places(offsets), asynchronous=False))
                return
            self._begin()
            membership = self._consumer.consumer_group_metadata()
            # With no member id the broker would take these offsets from anyone, a zombie included.
            if not self._consumer.memberid():
                raise Aborted("this worker is no longer in the group")
            self._producer.send_offsets_to_transaction(self._places(offsets), membership, _COMMIT_TIMEOUT_S)
            self._flush()
            self._producer.commit_transaction(_COMMIT_TIMEOUT_S)
            self._in_transaction = False

    def abort(self) -> None:
        if self._in_transaction:
            try:
                self._producer.abort_transaction(_COMMIT_TIMEOUT_S)
            except KafkaException as error:
                raise Disconnected(f"Kafka failed: {error.args[0].str()}.") from None
            self._in_transaction, self._undelivered = False, None

    def close(self) -> None:
        def leave() -> None:
            with suppress(KafkaException, Disconnected):
                if hasattr(self, "_producer"):
                    self._producer.purge()
                    self.abort()
            with suppress(KafkaException):
                self._consumer.close()
            for name in ("_producer", "_admin"):  # Their callbacks refer to us, so they would linger.
                self.__dict__.pop(name, None)

        self._listener = None
        # These calls wait for a broker that may never answer.
        thread = threading.Thread(target=leave, daemon=True)
        thread.start()
        thread.join(REQUEST_TIMEOUT_S)


def _sound(places: list[TopicPartition]) -> list[TopicPartition]:
    for place in places:
        if place.error:
            raise KafkaException(place.error)
    return places
