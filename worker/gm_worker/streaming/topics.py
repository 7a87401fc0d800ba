"""Checks the topics before anything is read, and creates those that we write."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from gm_worker.kafka.contract import BY_KEY, Batch, Client, Cluster, Disconnected, Outgoing, TopicState
from gmcnn.errors import UserError

log = logging.getLogger(__name__)

_ASSUMED_MAX_BYTES = 1_000_000  # Within Kafka's default, and the fixed limit of Event Hubs.
_LARGEST_RECORD_BYTES = 32 << 20  # Half of the producer's queue.
_FRAMING_BYTES = 200  # A record's and its batch's own fields, with room to spare.
_APPEAR_S = 45.0
_FOR_EVER = -1
_WEEK_MS = 7 * 86_400_000


class Destination(NamedTuple):
    name: str
    partition_count: int
    max_bytes: int
    is_compacted: bool  # Then it takes no record without a key.
    is_new: bool = False

    @property
    def room(self) -> int:
        """The most that a record's key, value and headers may add up to."""
        return self.max_bytes - _FRAMING_BYTES

    def outgoing(self, batch: Batch) -> Outgoing:
        return Outgoing(self.name, batch.values, batch.keys, self._partitions_for(batch), batch.headers)

    def _partitions_for(self, batch: Batch) -> list[int]:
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


def existing_topic(cluster: Cluster, name: str) -> TopicState:
    if topic := cluster.describe(name).result():
        return topic
    raise Disconnected(f"The topic {name} does not exist. Check its name, or create it.")


def prepare_output(client: Client, name: str, source: TopicState) -> Destination:
    return _prepare(client, name, source, client.cluster.topic_config(source.name), {})[0]


def prepare_dead_letters(client: Client, name: str, source: TopicState) -> Destination:
    """A letter is the only copy of its message once the input has dropped it, so it is kept as long."""
    source_config = client.cluster.topic_config(source.name)
    needed_ms = _retention_ms(source_config)
    kept = {
        "cleanup.policy": "delete",
        "retention.ms": str(_FOR_EVER if needed_ms == _FOR_EVER else max(needed_ms, _WEEK_MS)),
        "retention.bytes": source_config.get("retention.bytes", str(_FOR_EVER)),
    }
    destination, config = _prepare(client, name, source, source_config, kept)
    if destination.is_compacted:
        raise UserError(
            f"The topic {name} is compacted, which would drop dead letters. "
            "Set its cleanup.policy to delete, or choose another --dead-letter-topic."
        )
    kept_ms = _retention_ms(config)
    if source_config and kept_ms != _FOR_EVER and (needed_ms == _FOR_EVER or kept_ms < needed_ms):
        log.warning("%s keeps its records for less long than %s. Raise its retention.ms.", name, source.name)
    return destination


def _retention_ms(config: Mapping[str, str]) -> int:
    """For ever, too, where the topic is only compacted or the cluster will not say."""
    return (
        int(config.get("retention.ms", _FOR_EVER))
        if "delete" in config.get("cleanup.policy", "")
        else _FOR_EVER
    )


def _prepare(
    client: Client,
    name: str,
    source: TopicState,
    source_config: Mapping[str, str],
    config_if_new: dict[str, str],
) -> tuple[Destination, dict[str, str]]:
    cluster = client.cluster
    topic = cluster.describe(name).result()
    is_new = topic is None
    if topic is None:
        in_sync = {key: value for key, value in source_config.items() if key == "min.insync.replicas"}
        topic = _create(cluster, name, source, config_if_new | in_sync)
    config = cluster.topic_config(name)
    max_bytes = min(
        int(config.get("max.message.bytes", _ASSUMED_MAX_BYTES)),
        client.largest_request_bytes or _LARGEST_RECORD_BYTES,
        _LARGEST_RECORD_BYTES,
    )
    is_compacted = "compact" in config.get("cleanup.policy", "")
    return Destination(name, len(topic.partitions), max_bytes, is_compacted, is_new), config


def _create(cluster: Cluster, name: str, source: TopicState, config: dict[str, str]) -> TopicState:
    cluster.create_topic(name, len(source.partitions), source.replicas, config)
    log.info(
        "Created the topic %s with %d partitions of %d replicas",
        name,
        len(source.partitions),
        source.replicas,
    )
    deadline = time.monotonic() + _APPEAR_S
    # Brokers hear of it a moment later, and take a while to open a wide one.
    while not (topic := cluster.describe(name).result()) or topic.leaderless:
        if time.monotonic() > deadline:
            raise Disconnected(f"The new topic {name} has not appeared. Check the cluster's health.")
        time.sleep(0.05)
    return topic


def start_producing(
    client: Client,
    destinations: Sequence[Destination],
    transactional_id: str | None,
    on_progress: Callable[[], None],
) -> None:
    sizes = [destination.max_bytes for destination in destinations]
    client.start_producing(
        transactional_id=transactional_id,
        max_bytes=max(sizes),
        batch_bytes=min(sizes) - 100,
        on_progress=on_progress,
    )
