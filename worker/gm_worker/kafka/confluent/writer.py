"""The producer, and its transactions."""

from contextlib import suppress
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Message, Producer, TopicPartition

from gm_worker.kafka.confluent.failures import DENIED, checking_settings, within
from gm_worker.kafka.contract import Aborted, Disconnected, Outgoing
from gmcnn.errors import UserError

# A dead worker's open transaction holds up readers for this long, plus the broker's 10 s sweep.
_TRANSACTION_TIMEOUT_MS = 7000
_TIMEOUT_S = 10.0
_FIRST_TIMEOUT_S = 15.0  # The broker may have to create its transaction log.


class Writer:
    """Raises KafkaException, for the client to translate."""

    def __init__(self, config: dict[str, Any], transactional_id: str | None) -> None:
        self.is_transactional = bool(transactional_id)
        self._in_transaction = False
        self._queue_bytes = 1024 * int(config["queue.buffering.max.kbytes"])
        undelivered: list[KafkaError] = []

        # It must not refer to self, or the producer and its threads would outlive us.
        def on_undelivered(error: KafkaError, _message: Message) -> None:
            undelivered[1:] = [error]

        self._undelivered = undelivered
        config = config | {"on_delivery": on_undelivered, "delivery.report.only.error": True}
        if transactional_id:
            config = {
                "transaction.timeout.ms": _TRANSACTION_TIMEOUT_MS,
                **config,
                "transactional.id": transactional_id,
            }
        with checking_settings():
            self._producer = Producer(config)
        try:
            if transactional_id:
                self._producer.init_transactions(_FIRST_TIMEOUT_S)
        except KafkaException as error:
            raise Disconnected(
                f"The cluster cannot do transactions ({error.args[0].str()}). It needs as many brokers as "
                "transaction.state.log.replication.factor, and this login needs rights to the transactional "
                "ids that begin with the group's name. Mend that, or give --delivery at-least-once."
            ) from None

    def begin(self) -> None:
        if self.is_transactional and not self._in_transaction:
            self._producer.begin_transaction()
            self._in_transaction = True

    def send(self, outgoing: Outgoing) -> None:
        # produce_batch loses records in silence when the queue is full.
        produce, topic = self._producer.produce, outgoing.topic
        self.begin()
        for value, key, partition, headers in outgoing.records():
            while True:
                try:
                    if headers is None:
                        produce(topic, value, key, partition)
                    else:
                        produce(topic, value, key, partition, headers=headers)  # type: ignore[arg-type]
                    break
                except BufferError:
                    self._make_room(len(value or b"") + len(key or b""))
                except KafkaException as error:
                    if error.args[0].code() == KafkaError._STATE:  # The transaction has already failed.
                        raise Aborted(error.args[0].str()) from None
                    raise

    def _make_room(self, size: int) -> None:
        if size > self._queue_bytes:
            raise UserError("A record is larger than queue.buffering.max.kbytes. Raise that setting.")
        self.flush()

    def flush(self) -> None:
        waiting = self._producer.flush(_TIMEOUT_S)
        if self._undelivered and self._undelivered[0].code() in DENIED:
            raise KafkaException(self._undelivered[0])
        if waiting or self._undelivered:
            cause = self._undelivered[0].str() if self._undelivered else "no answer"
            raise Disconnected(f"Kafka did not take the results: {cause}.")

    def commit_transaction(self, offsets: list[TopicPartition], membership: object) -> None:
        self.begin()
        # This call ignores its own timeout, and never returns, if the group's coordinator has just died.
        within(
            _TIMEOUT_S, lambda: self._producer.send_offsets_to_transaction(offsets, membership, _TIMEOUT_S)
        )
        self.flush()
        self._producer.commit_transaction(_TIMEOUT_S)
        self._in_transaction = False

    def abort(self) -> None:
        if self._in_transaction:
            try:
                self._producer.abort_transaction(_TIMEOUT_S)
            except KafkaException as error:
                raise Disconnected(f"Kafka failed: {error.args[0].str()}.") from None
            self._in_transaction = False
            self._undelivered.clear()

    def close(self) -> None:
        with suppress(KafkaException, Disconnected):
            self._producer.purge()
            self.abort()
