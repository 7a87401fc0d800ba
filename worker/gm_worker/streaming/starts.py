"""Decides where reading starts in each partition that a worker is given."""

import logging
from collections.abc import Collection
from typing import NamedTuple

from gm_worker.kafka.contract import Client, Offsets, TopicState
from gm_worker.settings.since import since_ms
from gm_worker.streaming.bookmarks import is_outdated
from gm_worker.streaming.work import Observer

log = logging.getLogger(__name__)


class Placement(NamedTuple):
    """Leaves out a partition that has neither an offset nor a leader."""

    offsets: Offsets
    fresh: set[int]  # Those for which the group had no offset.
    moved: set[int]  # Those whose offset the broker no longer has.


class Starts:
    """It outlives any one client, so `latest` and an age are counted from when the worker started."""

    def __init__(self, since: str | None, now_s: float, observer: Observer) -> None:
        self._since, self._now_s, self._observer = since or "earliest", now_s, observer
        self._first_topic: TopicState | None = None
        self._first_ends: Offsets = {}
        self.was_out_of_range = False

    @property
    def skips_posts(self) -> bool:
        return self._since != "earliest"

    def connected(self, client: Client, topic: TopicState) -> bool:
        """Returns whether the topic has been created again since the last call."""
        first = self._first_topic
        if first is None and self._since == "latest":
            self._first_ends = {
                key: offsets.stop for key, offsets in client.offset_ranges(topic.readable).items()
            }
        if is_recreated := bool(first and first.id and topic.id and first.id != topic.id):
            self._report_recreation(topic)
            self._since = "earliest"
        self._first_topic = topic if is_recreated else first or topic
        return is_recreated

    def place(self, client: Client, topic: TopicState, partitions: Collection[int]) -> Placement:
        bookmarks = client.committed(partitions)
        outdated = {partition for partition, mark in bookmarks.items() if is_outdated(mark, topic)}
        offsets = {
            partition: mark.offset for partition, mark in bookmarks.items() if partition not in outdated
        }
        ranges = client.offset_ranges(set(partitions) - topic.leaderless)
        fresh = ranges.keys() - offsets.keys()
        moved = {key for key in ranges.keys() - fresh if self._is_gone(key, offsets[key], ranges[key])}
        if outdated:
            self._report_recreation(topic)
        offsets |= {partition: ranges[partition].start for partition in fresh | moved}
        if self.skips_posts:
            offsets |= self._after_skipping(client, {key: ranges[key] for key in fresh - outdated})
        return Placement(offsets, fresh, moved)

    def _after_skipping(self, client: Client, ranges: dict[int, range]) -> Offsets:
        assert self._first_topic
        if self._since == "latest":  # A partition that has been added since is read whole.
            known = ranges.keys() & set(self._first_topic.partitions)
            chosen = {key: self._first_ends.get(key, ranges[key].stop) for key in known}
        else:
            found = client.offsets_at(ranges, since_ms(self._since, self._now_s))
            chosen = {key: found.get(key, offsets.stop) for key, offsets in ranges.items()}
        return {key: max(offset, ranges[key].start) for key, offset in chosen.items()}

    def _is_gone(self, partition: int, committed: int, available: range) -> bool:
        if committed < available.start:
            missed = available.start - committed
            self._observer.happened("missed_records", missed)
            log.error(
                "Gap in partition %d: the broker deleted %d records before they were read", partition, missed
            )
            return True
        # Past the end may only mean past an open transaction, unless the broker has said otherwise.
        if committed > available.stop and self.was_out_of_range:
            log.error(
                "Partition %d now ends before offset %d; reading it from its start", partition, committed
            )
            return True
        return False

    def _report_recreation(self, topic: TopicState) -> None:
        self._observer.happened("recreated_inputs")
        log.warning(
            "The topic %s was deleted and created again; reading the new one from its start", topic.name
        )
