"""The producer, and its transactions."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import repeat
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Message, Producer, TopicPartition

from gm_worker.kafka.confluent.config import Config, DebugLog
from gm_worker.kafka.confluent.failures import DENIED, checking_settings, translated, within
from gm_worker.kafka.contract import Aborted, Disconnected, IdempotenceRefused, Limits, Outgoing
from gmcnn.errors import UserError

_FENCING_VERSION = 3  # Of the request that commits a transaction's offsets. Kafka 2.5 added it.
_NO_IDEMPOTENCE = {
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.UNSUPPORTED_FOR_MESSAGE_FORMAT,
    KafkaError.UNSUPPORTED_VERSION,
    KafkaError._UNSUPPORTED_FEATURE,
}


class _VersionLog(DebugLog):
    """librdkafka tells which versions a broker speaks only in its log, under `debug=feature`."""

    has_met_old_broker = False

    def log(self, level: int, message: str, *arguments: object) -> None:
        super().log(level, message, *arguments)
        if found := re.search(r"ApiKey TxnOffsetCommit\w* \(28\) Versions \d+\.\.(\d+)", message % arguments):
            self.has_met_old_broker |= int(found[1]) < _FENCING_VERSION


class Writer:
    def __init__(self, config: Config, limits: Limits, on_progress: Callable[[], None]) -> None:
        self.is_transactional = "transactional.id" in config
        self._is_only_idempotent = config["enable.idempotence"] == "true" and not self.is_transactional
        self._timeout_s, self._on_progress = limits.write_s, on_progress
        self._in_transaction = False
        self._queue_bytes = 1024 * int(config["queue.buffering.max.kbytes"])
        self._versions = _VersionLog()
        undelivered: list[KafkaError] = []

        # It must not refer to self, or the producer and its threads would outlive us.
        def on_undelivered(error: KafkaError, _message: Message) -> None:
            undelivered[1:] = [error]

        self._undelivered = undelivered
        config = config | {"on_delivery": on_undelivered, "delivery.report.only.error": True}
        if self.is_transactional:
            config |= {"logger": self._versions, "debug": f"feature,{config.get('debug', 'feature')}"}
        with checking_settings():
            self._producer = Producer(config)
        if self.is_transactional:
            self._start_transactions()

    def _start_transactions(self) -> None:
        try:
            # The broker may first have to create its transaction log.
            self._producer.init_transactions(self._timeout_s + 5)
            self._producer.poll(0)
        except KafkaException as error:
            raise Disconnected(
                f"The cluster cannot do transactions ({error.args[0].str()}). It needs as many brokers as "
                "transaction.state.log.replication.factor, and this login needs rights to the transactional "
                "ids that begin with the group's name. Mend that, or give --delivery at-least-once."
            ) from None
        self._refuse_old_brokers()

    def _refuse_old_brokers(self) -> None:
        if self._versions.has_met_old_broker:
            raise UserError(
                "Exactly-once needs Kafka 2.5 or later: an older broker takes a commit from a worker whose "
                "partitions have gone to another. Upgrade the brokers, or give --delivery at-least-once."
            )

    @contextmanager
    def _translated(self) -> Iterator[None]:
        with translated():
            try:
                yield
            except KafkaException as exception:
                if self._is_only_idempotent and exception.args[0].code() in _NO_IDEMPOTENCE:
                    raise IdempotenceRefused(
                        f"Kafka refused idempotence ({exception.args[0].str()})."
                    ) from None
                raise

    def _begin(self) -> None:
        if self.is_transactional and not self._in_transaction:
            self._producer.begin_transaction()
            self._in_transaction = True

    def send(self, outgoing: Outgoing) -> None:
        # produce_batch loses records in silence when the queue is full.
        produce: Any = self._producer.produce
        done = list[None]()
        with self._translated():
            self._begin()
            while True:
                columns = [column[len(done) :] for column in outgoing[1:]] if done else outgoing[1:]
                try:
                    if any(outgoing.headers):
                        records = zip(*columns, strict=True)
                        done.extend(produce(outgoing.topic, *record, headers=own) for *record, own in records)
                    else:  # No Python code runs for a record.
                        done.extend(map(produce, repeat(outgoing.topic), *columns[:3]))
                    break
                except BufferError:
                    self._make_room(sum(len(column[len(done)] or b"") for column in outgoing[1:3]))
                except KafkaException as error:
                    if error.args[0].code() == KafkaError._STATE:  # The transaction has already failed.
                        raise Aborted(error.args[0].str()) from None
                    self._producer.poll(0)  # Raises the cause of a fatal error, which produce hides.
                    raise

    def _make_room(self, size: int) -> None:
        if size > self._queue_bytes:
            raise UserError("A record is larger than queue.buffering.max.kbytes. Raise that setting.")
        self.flush()

    def flush(self) -> None:
        """Waits for as long as the queue keeps shrinking. Five partitions take a round trip."""
        with self._translated():
            before, moved_at = len(self._producer), time.monotonic()
            while (waiting := self._producer.flush(1)) and not self._undelivered:
                if waiting < before:
                    before, moved_at = waiting, time.monotonic()
                    self._on_progress()
                elif time.monotonic() - moved_at > self._timeout_s:
                    raise Disconnected("Kafka did not take the results: no answer.")
            if self._undelivered:
                self._producer.poll(0)
                if self._undelivered[0].code() in DENIED | _NO_IDEMPOTENCE:
                    raise KafkaException(self._undelivered[0])
                raise Disconnected(f"Kafka did not take the results: {self._undelivered[0].str()}.")

    def commit_transaction(
        self, offsets: list[TopicPartition], membership: object, confirm: Callable[[], object]
    ) -> None:
        producer, timeout_s = self._producer, self._timeout_s
        with translated():
            self._begin()
            # This call ignores its own timeout, and never returns, if the group's coordinator has just died.
            within(timeout_s, lambda: producer.send_offsets_to_transaction(offsets, membership, timeout_s))
            self.flush()
            self._refuse_old_brokers()  # The group's coordinator may be older than the brokers met at first.
            confirm()
            producer.commit_transaction(timeout_s)
        self._in_transaction = False

    def abort(self) -> None:
        if self._in_transaction:
            try:
                self._producer.abort_transaction(self._timeout_s)
            except KafkaException as error:
                raise Disconnected(f"Kafka failed: {error.args[0].str()}.") from None
            self._in_transaction = False
            self._undelivered.clear()

    def close(self) -> None:
        with suppress(KafkaException, Disconnected):
            self._producer.purge()
            self.abort()
