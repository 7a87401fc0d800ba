"""A broker forgets the offsets of a group that is idle for a week. These keep it from starting over."""

import time
from collections.abc import Callable
from contextlib import closing, suppress

import msgspec

from gm_worker.kafka.contract import AccessRefused, Client, TopicState
from gm_worker.streaming.browsing import browse
from gmcnn.errors import UserError

_NEWEST_RESULTS = 100_000
_OFFSETS_KEPT_S = 7 * 86_400  # By default.


class _Source(msgspec.Struct):
    topic: str


class _Result(msgspec.Struct):
    source: _Source


def refuse_tagging_again(
    group: str, output: str, open_client: Callable[[str], Client], client: Client, source: TopicState
) -> None:
    """A result older than all of the input is from a post now gone, or from an earlier topic of its name."""
    choices = (
        "Give --since latest to tag only new posts, --since with a time or an age (such as 7d) to go on from "
        "then, or --since earliest to tag them all; or name the earlier group with --group."
    )
    try:
        with closing(open_client(output)) as reader:
            newest_ms = _newest_result_ms(reader, output, source.name)
    except AccessRefused:
        raise UserError(
            f"The group {group} has no offsets, and may not read {output} to see whether {source.name} "
            f"has been tagged before. Grant it that right, or choose where it starts. {choices}"
        ) from None
    # The offsets are asked for again, as another worker of a new group may have just written those results.
    if newest_ms and _has_records_from(client, source, newest_ms) and not client.committed(source.partitions):
        tagged_at = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(newest_ms / 1000))
        raise UserError(
            f"The group {group} has no offsets, which may have expired, but {output} already holds results "
            f"from {source.name}, up to {tagged_at}. {choices}"
        )


def refuse_replaying_again(client: Client, letters: TopicState) -> None:
    if _has_records_from(client, letters, int(1000 * (time.time() - _OFFSETS_KEPT_S))):
        raise UserError(
            f"{letters.name} has letters over a week old, and Kafka no longer knows whether they have been "
            "replayed. Give --since with the time of the last replay, or --since earliest if there was none."
        )


def _newest_result_ms(reader: Client, output: str, source: str) -> int:
    decode, newest_ms = msgspec.json.Decoder(_Result).decode, 0
    for batch in browse(reader, output, newest=_NEWEST_RESULTS):
        for time_ms, value in zip(batch.timestamps, batch.values, strict=True):
            with suppress(ValueError, RecursionError):  # Others may write to the output too.
                if decode(value or b"").source.topic == source:
                    newest_ms = max(newest_ms, time_ms or 0)
    return newest_ms


def _has_records_from(client: Client, topic: TopicState, time_ms: int) -> bool:
    """Whether some partition begins with a record of that time or earlier."""
    ranges = client.offset_ranges(topic.readable)
    later = client.offsets_at(ranges, time_ms + 1)
    return any(later.get(partition, offsets.stop) > offsets.start for partition, offsets in ranges.items())
