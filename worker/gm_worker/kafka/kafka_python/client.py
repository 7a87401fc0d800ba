"""The second client: kafka-python, for the logins that librdkafka's wheel lacks.

It is at-least-once only. Its transactions resend aborted offsets and do not fence an evicted member.
"""

import logging
import time
from collections import deque
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import chain
from operator import attrgetter
from typing import Any

from kafka import (
    ConsumerRebalanceListener,
    KafkaAdminClient,
    KafkaConsumer,
    KafkaProducer,
    OffsetAndMetadata,
    TopicPartition,
    errors,
)
from kafka.admin import ConfigResource

from gm_worker.kafka.contract import (
    BY_KEY,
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
    access_refused,
    login_refused,
    unreachable,
    wrong_setting,
)
from gm_worker.kafka.kafka_python.config import REQUEST_MS, SETTLE_MS, translate
from gmcnn.errors import UserError

log = logging.getLogger(__name__)

_LOGIN_REFUSED = "SaslAuthenticationFailed"


class _Rebalances(ConsumerRebalanceListener):
    """Runs on the I/O thread, where a commit would raise, so it only leaves word for `poll`."""

    def __init__(self) -> None:
        self.events: deque[tuple[bool, list[int]]] = deque()

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self.events.append((True, [place.partition for place in assigned]))

    def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        self.events.append((False, [place.partition for place in revoked]))


class _LastComplaint(logging.Handler):
    """Why a connection failed is only ever logged. Its lines show at the debug level."""

    text = ""

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        log.debug("%s", message)
        is_a_cause = "Error" in message and "Unable to bootstrap" not in message
        if is_a_cause and _LOGIN_REFUSED not in self.text:
            self.text = message


_complaints = _LastComplaint()
logging.getLogger("kafka").addHandler(_complaints)
logging.getLogger("kafka").propagate = False


class KafkaPythonClient:
    def __init__(self, topic: str, group: str, config: Mapping[str, str]) -> None:
        self._topic = topic
        self._options = translate(config)
        self._listener: Listener | None = None
        self._rebalances = _Rebalances()
        self._sent: list[Any] = []
        self._heard_at = time.monotonic()
        self._consumer = self._open(KafkaConsumer, group_id=group)

    def _open(self, kind: Any, **options: Any) -> Any:
        shared = {name: value for name, value in self._options.items() if name in kind.DEFAULT_CONFIG}
        _complaints.text = ""
        try:
            return kind(**shared | options)
        except (errors.KafkaConfigurationError, ValueError, AssertionError) as error:
            raise wrong_setting(str(error)) from None
        except (errors.KafkaError, OSError) as error:
            cause = _complaints.text.rpartition(">: ")[2] or str(error)
            if _LOGIN_REFUSED in _complaints.text:
                raise login_refused(cause) from None
            if "sasl_plain_password" in self._options:
                # It drops a broker's refusal when the end of the connection comes in the same read.
                cause += "; a wrong sasl.username or sasl.password can look like this"
            raise unreachable(",".join(self._options["bootstrap_servers"]), cause) from None

    @cached_property
    def _admin(self) -> Any:
        return self._open(KafkaAdminClient, request_timeout_ms=REQUEST_MS)

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except errors.AuthorizationError as error:
            raise access_refused(str(error)) from None
        except errors.OffsetOutOfRangeError:
            raise OutOfRange("A partition no longer has the next offset.") from None
        except errors.UnsupportedCodecError as error:
            raise UserError(
                f'The input is compressed ({error}). Run: pip install ".[kafka-python]"'
            ) from None
        except (errors.CommitFailedError, errors.RebalanceInProgressError) as error:
            raise Aborted(type(error).__name__) from None
        except (errors.KafkaError, OSError) as error:
            raise Disconnected(f"Kafka failed: {error}.") from None

    def _place(self, partition: int) -> TopicPartition:
        return TopicPartition(self._topic, partition)

    def partition_count(self, topic: str) -> int | None:
        with self._translated():
            (found,) = self._admin.describe_topics([topic])
            if found["error_code"] not in (0, errors.UnknownTopicOrPartitionError.errno):
                raise errors.for_code(found["error_code"])(topic)
        return len(found["partitions"]) or None

    def create_topic(self, topic: str, partitions: int, *, dry_run: bool = False) -> None:
        try:
            with suppress(errors.TopicAlreadyExistsError):
                self._admin.create_topics({topic: {"num_partitions": partitions}}, validate_only=dry_run)
        except errors.KafkaError as error:
            raise Disconnected(
                f"The topic {topic} is missing and could not be created ({error}). Create it."
            ) from None

    def topic_config(self, topic: str) -> dict[str, str]:
        with suppress(errors.KafkaError, KeyError):
            answer = self._admin.describe_configs([ConfigResource("TOPIC", topic)], config_filter="all")
            return {name: entry["value"] for name, entry in answer["topic"][topic].items()}
        return {}

    def offset_ranges(self, partitions: Collection[int]) -> dict[int, range]:
        places = [self._place(partition) for partition in partitions]
        with self._translated():
            lows, highs = (
                self._consumer.beginning_offsets(places, SETTLE_MS),
                self._consumer.end_offsets(places, SETTLE_MS),
            )
        return {place.partition: range(lows[place], highs[place]) for place in places}

    def committed(self, partitions: Collection[int]) -> Offsets:
        with self._translated():
            found = {
                partition: self._consumer.committed(self._place(partition), timeout_ms=SETTLE_MS)
                for partition in partitions
            }
        return {partition: offset for partition, offset in found.items() if offset is not None}

    def join(self, listener: Listener) -> None:
        self._listener = listener
        with self._translated():  # Without this its first assignment is empty, and it must join twice.
            self._consumer.partitions_for_topic(self._topic)
        self._consumer.subscribe([self._topic], listener=self._rebalances)

    def assign(self, starts: Offsets) -> None:
        self._consumer.assign([self._place(partition) for partition in starts])
        for partition, offset in starts.items():
            self.seek(partition, offset)

    def poll(self, size: int, *, idle_s: float, fill_s: float) -> Batch:
        with self._translated():
            self._finish_joining()
            records = self._fetch(size, idle_s)
            deadline = time.monotonic() + fill_s
            while 0 < len(records) < size and (left_s := deadline - time.monotonic()) > 0:
                records += self._fetch(size - len(records), left_s)
            self._notice_outage(heard=bool(records))
        while self._listener and self._rebalances.events:
            assigned, partitions = self._rebalances.events.popleft()
            if not assigned:
                self._listener.on_revoked(partitions, may_commit=False)
                continue
            # A partition that comes back after a rebalance is not rewound by the client.
            for partition, offset in self._listener.on_assigned(partitions).items():
                self.seek(partition, offset)
        columns = ("value", "key", "partition", "offset")
        return Batch(records, *(list(map(attrgetter(column), records)) for column in columns))

    def _finish_joining(self) -> None:
        """In 3.0.13, a join that outlasts its poll can be forgotten, and the member then stalls for ever."""
        coordinator = self._consumer._coordinator
        if coordinator.rejoining:
            coordinator.request_rejoin()
            coordinator.ensure_active_group(timeout_ms=REQUEST_MS)

    def _fetch(self, size: int, timeout_s: float) -> list[Any]:
        try:
            return list(chain.from_iterable(self._consumer.poll(timeout_s * 1000, size).values()))
        except (errors.NoOffsetForPartitionError, errors.OffsetOutOfRangeError):
            if self._rebalances.events:
                return []  # Just assigned; its start is about to be set.
            raise

    def _notice_outage(self, *, heard: bool) -> None:
        """The client retries in silence for ever, which would look like an idle topic."""
        if not heard and time.monotonic() - self._heard_at < REQUEST_TIMEOUT_S:
            return
        if not heard:
            self._consumer.end_offsets([self._place(0)], SETTLE_MS)
        self._heard_at = time.monotonic()

    def seek(self, partition: int, offset: int) -> bool:
        # It may have been revoked a moment ago.
        with suppress(AssertionError, KeyError, ValueError, errors.IllegalStateError):
            self._consumer.seek(self._place(partition), offset)
            return True
        return False

    def position(self, partition: int) -> int | None:
        with suppress(AssertionError, KeyError, ValueError, errors.KafkaError):
            return None if self._rebalances.events else self._consumer.position(self._place(partition), 0)
        return None

    def end(self, partition: int) -> int | None:
        with suppress(AssertionError, KeyError, ValueError, errors.KafkaError):
            return self._consumer.highwater(self._place(partition))
        return None

    def headers(self, record: Any) -> Headers:
        return [(name, value or b"") for name, value in record.headers]  # It cannot send a null one.

    def timestamp_ms(self, record: Any) -> int:
        return record.timestamp

    def start_producing(self, *, transactional_id: str | None, max_bytes: int, batch_bytes: int) -> None:
        assert transactional_id is None  # The settings refuse it.
        batch_bytes = min(batch_bytes, self._options.get("batch_size", 1 << 18))
        self._producer = self._open(KafkaProducer, max_request_size=max_bytes, batch_size=batch_bytes)

    def send(self, outgoing: Outgoing) -> None:
        # The producer's buffer has no bound of its own; committing often is what bounds it.
        with self._translated():
            self._sent += [
                self._producer.send(
                    outgoing.topic, value, key, headers, None if partition == BY_KEY else partition
                )
                for value, key, partition, headers in outgoing.records()
            ]

    def _flush(self) -> None:
        if self._sent:
            self._producer.flush(SETTLE_TIMEOUT_S)
        for future in self._sent:  # flush() only logs failures.
            if not future.succeeded():
                raise future.exception or errors.KafkaTimeoutError("a result was not acknowledged")
        self._sent = []

    def commit(self, offsets: Offsets) -> None:
        with self._translated():
            self._flush()
            places = {
                self._place(partition): OffsetAndMetadata(offset, "", -1)
                for partition, offset in offsets.items()
            }
            try:
                self._consumer.commit(places, SETTLE_MS)
            except errors.RebalanceInProgressError:
                # It often joins a second time just after the first. Giving up would repeat the results.
                self._finish_joining()
                if not places.keys() <= self._consumer.assignment():
                    raise
                self._consumer.commit(places, SETTLE_MS)

    def abort(self) -> None:
        with self._translated():
            self._flush()

    def close(self) -> None:
        self._listener = None
        with suppress(errors.KafkaError, OSError):
            self._consumer.close(autocommit=False, timeout_ms=REQUEST_MS)
        with suppress(errors.KafkaError, OSError):
            if hasattr(self, "_producer"):
                self._producer.close(0)
        with suppress(errors.KafkaError, OSError):
            if "_admin" in self.__dict__:
                self._admin.close()
