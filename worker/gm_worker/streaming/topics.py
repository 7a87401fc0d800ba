"""Checks the topics before anything is read, and creates those that we write."""

import logging
import time
from typing import NamedTuple

from gm_worker.kafka.contract import BY_KEY, REQUEST_TIMEOUT_S, Batch, Client, Disconnected
from gmcnn.errors import UserError

log = logging.getLogger(__name__)

_BROKERS_DEFAULT_MAX_BYTES = 1_048_588
_LARGEST_RECORD_BYTES = 32 << 20  # Half of the producer's queue.
_FRAMING_BYTES = 200  # A record's and its batch's own fields, with room to spare.


class Destination(NamedTuple):
    name: str
    partition_count: int
    max_bytes: int
    is_compacted: bool  # Then it takes no record without a key.

    @property
    def room(self) -> int:
        """The most that a record's key, value and headers may add up to."""
        return self.max_bytes - _FRAMING_BYTES

    def partitions_for(self, batch: Batch) -> list[int]:
        """A keyed record goes where its key hashes. The others keep their partition, and so their order."""
        keyless = batch.keys.count(None)
        if not keyless:
            return [BY_KEY] * len(batch)
        if keyless == len(batch) and max(batch.partitions) < self.partition_count:
            return batch.partitions
        return [
            partition % self.partition_count if key is None else BY_KEY
            for key, partition in zip(batch.keys, batch.partitions, strict=True)
        ]


def existing_partitions(client: Client, topic: str) -> range:
    count = client.partition_count(topic)
    if count is None:
        raise UserError(f"The topic {topic} does not exist. Check its name, or create it.")
    return range(count)


def prepare_destination(client: Client, topic: str, partitions_if_new: int) -> Destination:
    count = client.partition_count(topic)
    if count is None:
        client.create_topic(topic, partitions_if_new)
        log.info("Created the topic %s with %d partitions", topic, partitions_if_new)
        deadline = time.monotonic() + REQUEST_TIMEOUT_S
        while (count := client.partition_count(topic)) is None:  # Brokers hear of it a moment later.
            if time.monotonic() > deadline:
                raise Disconnected(f"The new topic {topic} has not appeared. Check the cluster's health.")
            time.sleep(0.05)
    config = client.topic_config(topic)
    max_bytes = min(int(config.get("max.message.bytes", _BROKERS_DEFAULT_MAX_BYTES)), _LARGEST_RECORD_BYTES)
    return Destination(topic, count, max_bytes, "compact" in config.get("cleanup.policy", ""))
