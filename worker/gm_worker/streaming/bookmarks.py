"""The note that goes with each committed offset: which topic it counts in, and whether it is only a start."""

from collections.abc import Collection

from gm_worker.kafka.contract import Bookmark, Client, Offsets, TopicState

_OURS, _START = "gm-worker", "start"


def note_for(topic: TopicState, *, is_start: bool = False) -> str:
    return ";".join((_OURS, topic.cluster_id, topic.id, _START if is_start else ""))


def is_start(bookmark: Bookmark) -> bool:
    return bookmark.note.startswith(_OURS) and bookmark.note.endswith(f";{_START}")


def is_outdated(bookmark: Bookmark, topic: TopicState) -> bool:
    """Whether it was committed for an earlier topic of this name.

    One that a person has set, or that a mirror has brought from another cluster, is trusted.
    """
    match bookmark.note.split(";"):
        case [writer, cluster_id, topic_id, _] if writer == _OURS and topic_id and topic.id:
            return cluster_id == topic.cluster_id and topic_id != topic.id
    return False


def committed_offsets(client: Client, topic: TopicState, partitions: Collection[int]) -> Offsets:
    bookmarks = client.committed(partitions).items()
    return {partition: mark.offset for partition, mark in bookmarks if not is_outdated(mark, topic)}
