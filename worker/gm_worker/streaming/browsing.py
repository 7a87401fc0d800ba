"""Reads a topic for a person to look at, joining no group and committing nothing."""

import time
from collections.abc import Iterator

from gm_worker.kafka.contract import SETTLE_TIMEOUT_S, Batch, Client, Disconnected
from gm_worker.streaming.offsets import FinishLine
from gm_worker.streaming.topics import existing_partitions


def browse(client: Client, topic: str) -> Iterator[Batch]:
    """All that is on the client's topic now, from its start."""
    ranges = client.offset_ranges(existing_partitions(client, topic))
    finish_line = FinishLine(ranges)
    unread = {partition: offsets for partition, offsets in ranges.items() if offsets}
    client.assign({partition: offsets.start for partition, offsets in unread.items()})
    heard_at = time.monotonic()
    while unread:
        if batch := finish_line.trim(client.poll(500, idle_s=0.1, fill_s=0.01)):
            yield batch
            heard_at = time.monotonic()
        elif time.monotonic() - heard_at > SETTLE_TIMEOUT_S:
            raise Disconnected(f"Kafka stopped sending {topic}. Check the cluster's health.")
        unread = {
            partition: offsets
            for partition, offsets in unread.items()
            if (client.position(partition) or 0) < offsets.stop
        }
