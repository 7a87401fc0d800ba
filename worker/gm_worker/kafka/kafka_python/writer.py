"""The producer. Its buffer has no bound of its own; committing often is what bounds it."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from kafka import KafkaProducer, errors

from gm_worker.kafka.contract import BY_KEY, Limits, Outgoing
from gm_worker.kafka.kafka_python.failures import opened, translated


class Writer:
    def __init__(self, options: Mapping[str, Any], limits: Limits) -> None:
        self._timeout_s = limits.settle_s
        self._producer = opened(
            KafkaProducer, {**options, "max_block_ms": int(1000 * limits.settle_s)}, limits
        )
        self._sent: list[Any] = []

    def send(self, outgoing: Outgoing) -> None:
        send, topic = self._producer.send, outgoing.topic
        with translated():
            self._sent += [
                send(topic, value, key, headers, None if partition == BY_KEY else partition)
                for value, key, partition, headers in outgoing.records()
            ]

    def flush(self) -> None:
        with translated():
            if self._sent:
                self._producer.flush(self._timeout_s)
            for future in self._sent:  # The producer's flush only logs failures.
                if not future.succeeded():
                    raise future.exception or errors.KafkaTimeoutError("a result was not acknowledged")
        self._sent = []

    def close(self) -> None:
        with suppress(errors.KafkaError, OSError):
            self._producer.close(0)
