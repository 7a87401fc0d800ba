"""The readings of a topic or a file, for the commands that only look."""

from collections.abc import Iterator

from gm_worker.settings.feed import FeedSettings
from gm_worker.settings.stream import SourceSettings
from gmcnn.posts.columns import ReadOptions
from gmcnn.posts.reader import Reader
from gmcnn.posts.reading import Reading, Reject
from gmcnn.posts.rows import read_rows


def from_file(path: str, feed: FeedSettings, options: ReadOptions) -> Iterator[Reading]:
    return (row.reading for row in read_rows(path, Reader(feed.read_options(options))))


def from_topic(cluster: SourceSettings, feed: FeedSettings, since: str | None = None) -> Iterator[Reading]:
    """It joins no group and commits nothing."""
    from gm_worker.process.runner import connected, open_unframer
    from gm_worker.streaming.browsing import browse

    reader, unframe = Reader(feed.read_options()), open_unframer(cluster.input)
    with connected(cluster.connection, cluster.input.input_topic) as client:
        for batch in browse(client, cluster.input.input_topic, since=since):
            values, refused = unframe(batch.values) if unframe else (batch.values, {})
            readings = [
                reading
                for row, value in enumerate(values)
                for reading in ([Reject(reason=refused[row])] if row in refused else reader.read(value))
            ]
            reader.warn_of_unmatched(len(readings))
            yield from readings
