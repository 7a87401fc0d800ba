"""Reads a topic without joining a group or committing anything."""

import logging
import time
from collections.abc import Iterator

from gm_worker.kafka.contract import Batch, Client, Disconnected, Limits
from gm_worker.settings.since import since_ms
from gm_worker.streaming.offsets import FinishLine
from gm_worker.streaming.topics import existing_topic

log = logging.getLogger(__name__)


def browse(
    client: Client, name: str, *, newest: int | None = None, since: str | None = None
) -> Iterator[Batch]:
    """All that is on the client's topic now, or about its `newest` records, or those `since` a time."""
    topic = existing_topic(client.cluster, name)
    if topic.leaderless:
        log.warning("Leaving out partitions %s of %s, which have no leader", sorted(topic.leaderless), name)
    unread = {key: offsets for key, offsets in client.offset_ranges(topic.readable).items() if offsets}
    if newest:
        unread = {key: offsets[-max(newest // len(unread), 1) :] for key, offsets in unread.items()}
    if since and since != "earliest":
        starts = {} if since == "latest" else client.offsets_at(unread, since_ms(since, time.time()))
        unread = {key: left for key, start in starts.items() if (left := range(start, unread[key].stop))}
    finish_line = FinishLine(unread)
    finish_line.draw(unread)
    client.assign({partition: offsets.start for partition, offsets in unread.items()})
    heard_at = time.monotonic()
    while finish_line.unfinished:
        if batch := finish_line.trim(client.poll(500, idle_s=0.1, fill_s=0.01)):
            yield batch
            heard_at = time.monotonic()
        elif time.monotonic() - heard_at > Limits().settle_s:
            raise Disconnected(f"Kafka stopped sending {name}. Check the cluster's health.")
        finish_line.reach(
            {partition: client.position(partition) or 0 for partition in finish_line.unfinished}
        )
