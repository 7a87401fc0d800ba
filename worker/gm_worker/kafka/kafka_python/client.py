"""The consumer, with a cluster and a Writer beside it. It is for at-least-once only.

kafka-python's transactions resend aborted offsets, and do not fence an evicted member.
"""

import time
from collections import deque
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import chain
from operator import attrgetter
from typing import Any

from kafka import (
    ConsumerRebalanceListener,
    KafkaConsumer,
    OffsetAndMetadata,
    TopicPartition,
    errors,
)

from gm_worker.kafka.contract import (
    BATCH_BYTES,
    Batch,
    Bookmark,
    Limits,
    Listener,
    Offsets,
    Outgoing,
    known_times,
)
from gm_worker.kafka.kafka_python.cluster import KafkaPythonCluster
from gm_worker.kafka.kafka_python.config import translate
from gm_worker.kafka.kafka_python.failures import opened, translated
from gm_worker.kafka.kafka_python.writer import Writer

_RECORDS_AT_A_TIME = 50  # It unpacks only what it is asked for, and each may be a megabyte.


class _Rebalances(ConsumerRebalanceListener):
    """Runs on the I/O thread, where a commit would raise, so it only leaves word for `poll`."""

    def __init__(self) -> None:
        self.events: deque[tuple[bool, list[int]]] = deque()

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self.events.append((True, [place.partition for place in assigned]))

    def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        self.events.append((False, [place.partition for place in revoked]))


class KafkaPythonClient:
    def __init__(self, topic: str, group: str | None, config: Mapping[str, str]) -> None:
        self._topic, self._group, self._options = topic, group, translate(config)
        self.cluster = KafkaPythonCluster(self._options)
        self.largest_request_bytes: int | None = self._options.get("max_request_size")
        self._limits = Limits()
        self._listener: Listener | None = None
        self._rebalances = _Rebalances()

    def set_limits(self, limits: Limits) -> None:
        self._limits = limits
        self.cluster.set_limits(limits)

    @cached_property
    def _consumer(self) -> Any:
        return opened(KafkaConsumer, self._options | {"group_id": self._group}, self._limits)

    @property
    def _settle_ms(self) -> int:
        return int(1000 * self._limits.settle_s)

    def _place(self, partition: int) -> TopicPartition:
        return TopicPartition(self._topic, partition)

    def offset_ranges(self, partitions: Collection[int]) -> dict[int, range]:
        places = list(map(self._place, partitions))
        with translated():
            lows = self._consumer.beginning_offsets(places, self._settle_ms)
            highs = self._consumer.end_offsets(places, self._settle_ms)
        return {place.partition: range(lows[place], highs[place]) for place in places}

    def offsets_at(self, partitions: Collection[int], time_ms: int) -> Offsets:
        with translated():
            times = dict.fromkeys(map(self._place, partitions), time_ms)
            found = self._consumer.offsets_for_times(times, self._settle_ms)
        return {place.partition: first.offset for place, first in found.items() if first}

    def committed(self, partitions: Collection[int]) -> dict[int, Bookmark]:
        with translated():  # The public call takes a round trip for each partition.
            places = list(map(self._place, partitions))
            found = self._consumer._coordinator.fetch_committed_offsets(places, self._settle_ms)
        return {place.partition: Bookmark(last.offset, last.metadata or "") for place, last in found.items()}

    def join(self, listener: Listener) -> None:
        self._listener = listener
        with translated():  # Without this its first assignment is empty, and it must join twice.
            self._consumer.partitions_for_topic(self._topic)
        self._consumer.subscribe([self._topic], listener=self._rebalances)

    def assign(self, starts: Offsets) -> None:
        self._consumer.assign([self._place(partition) for partition in starts])
        for partition, offset in starts.items():
            self.seek(partition, offset)

    def poll(self, size: int, *, idle_s: float, fill_s: float) -> Batch:
        with translated():
            self._finish_joining()
            records = self._gather(size, idle_s, fill_s)
        while self._listener and self._rebalances.events:
            assigned, partitions = self._rebalances.events.popleft()
            if not assigned:
                self._listener.on_revoked(partitions, may_commit=False)
                continue
            # A partition that comes back after a rebalance is not rewound by the client.
            starts = self._listener.on_assigned(partitions)
            for partition in partitions:
                if self.seek(partition, starts.get(partition, 0)) and partition not in starts:
                    self._consumer.pause(self._place(partition))
        values, keys, partitions, offsets, times = (
            list(map(attrgetter(column), records))
            for column in ("value", "key", "partition", "offset", "timestamp")
        )
        # It cannot send a header whose value is null.
        headers = [[(name, value or b"") for name, value in record.headers] or None for record in records]
        return Batch(values, keys, partitions, offsets, known_times(times), headers)

    def _finish_joining(self) -> None:
        """In 3.0.13, a join that outlasts its poll can be forgotten, and the member then stalls for ever."""
        coordinator = self._consumer._coordinator
        if coordinator.rejoining:
            coordinator.request_rejoin()
            coordinator.ensure_active_group(timeout_ms=int(1000 * self._limits.request_s))

    def _gather(self, size: int, idle_s: float, fill_s: float) -> list[Any]:
        records: list[Any] = []
        room, deadline = BATCH_BYTES, time.monotonic() + idle_s
        while len(records) < size and room > 0:
            left_s = max(deadline - time.monotonic(), 0)
            if not (more := self._fetch(min(size - len(records), _RECORDS_AT_A_TIME), left_s)):
                break
            deadline = deadline if records else time.monotonic() + fill_s
            records += more
            room -= sum(record.serialized_value_size for record in more)
        return records

    def _fetch(self, size: int, timeout_s: float) -> list[Any]:
        try:
            return list(chain.from_iterable(self._consumer.poll(timeout_s * 1000, size).values()))
        except (errors.NoOffsetForPartitionError, errors.OffsetOutOfRangeError):
            if self._rebalances.events:
                return []  # Just assigned; its start is about to be set.
            raise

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

    def fetches(self) -> None:
        return None

    def start_producing(
        self,
        *,
        transactional_id: str | None,
        max_bytes: int,
        batch_bytes: int,
        on_progress: Callable[[], None],
    ) -> None:
        assert transactional_id is None  # The settings refuse it.
        batch_bytes = min(batch_bytes, self._options.get("batch_size", 1 << 18))
        sizes = {"max_request_size": max_bytes, "batch_size": batch_bytes}
        self._writer = Writer(self._options | sizes, self._limits)

    def send(self, outgoing: Outgoing) -> None:
        self._writer.send(outgoing)

    def commit(self, offsets: Offsets, note: str, confirm: Callable[[], object]) -> None:
        self._writer.flush()
        confirm()
        with translated():
            places = {
                self._place(partition): OffsetAndMetadata(offset, note, -1)
                for partition, offset in offsets.items()
            }
            try:
                self._consumer.commit(places, self._settle_ms)
            except errors.RebalanceInProgressError:
                # It often joins a second time just after the first. Giving up would repeat the results.
                self._finish_joining()
                if not places.keys() <= self._consumer.assignment():
                    raise
                self._consumer.commit(places, self._settle_ms)

    def abort(self) -> None:
        self._writer.flush()

    def close(self) -> None:
        self._listener = None
        self.cluster.close()
        with suppress(errors.KafkaError, OSError):
            if "_consumer" in vars(self):
                self._consumer.close(autocommit=False, timeout_ms=int(1000 * self._limits.request_s))
        if "_writer" in vars(self):
            self._writer.close()
