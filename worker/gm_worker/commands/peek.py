from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gm_worker.commands import file_options as files
from gm_worker.commands.options import with_settings
from gm_worker.commands.output import is_terminal, print_records
from gm_worker.settings.feed import FeedSettings
from gm_worker.settings.models import ModelSettings
from gm_worker.settings.stream import SourceSettings
from gmcnn.posts.columns import ReadOptions
from gmcnn.posts.reader import Reader
from gmcnn.posts.reading import Reading
from gmcnn.posts.rows import read_rows

if TYPE_CHECKING:
    from gmcnn.text.tokenise import Tokeniser

_SHOWN_CHARACTERS = 300


@with_settings(unless_given="input", hidden=("device", "top_k", "min_score", "keep"))
@files.with_read_options(labelled=False)
def command(
    options: ReadOptions,
    cluster: SourceSettings | None,
    models: ModelSettings,
    feed: FeedSettings,
    input: Annotated[
        str | None, typer.Option(help="A file of messages, or - for standard input, in place of a topic.")
    ] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, help="The most to show. Default: 20 on a terminal, else all.")
    ] = None,
) -> None:
    """Show what would be read from a file or a topic, down to the tokens. Commits nothing."""
    from gmcnn.bundle import DEFAULT_STARTERS, Bundle
    from gmcnn.text.tokenise import Tokeniser

    tokeniser = Tokeniser(Bundle.load((models.model or DEFAULT_STARTERS)[0]).tensor("characters"))
    readings = (
        _from_topic(cluster, feed)
        if cluster
        else (row.reading for row in read_rows(input or "", Reader(feed.read_options(options))))
    )
    print_records(
        _describe(reading, tokeniser)
        for reading in islice(readings, limit or (20 if is_terminal() else None))
    )


def _from_topic(cluster: SourceSettings, feed: FeedSettings) -> Iterator[Reading]:
    from gm_worker.process.runner import connected
    from gm_worker.streaming.browsing import browse

    reader = Reader(feed.read_options())
    with connected(cluster.connection, cluster.input.input_topic) as client:
        for batch in browse(client, cluster.input.input_topic):
            readings = [reading for value in batch.values for reading in reader.read(value)]
            reader.warn_of_unmatched(len(readings))
            yield from readings


def _describe(reading: Reading, tokeniser: "Tokeniser") -> dict[str, Any]:
    from gmcnn.text.packing import pack

    (tokens,) = tokeniser.tokenise(pack([reading.text])).by_post()
    text = reading.text if reading.outcome == "post" else None
    record = {
        "outcome": reading.outcome,
        "format": reading.format.name,
        "id": reading.id,
        "text": text,
        "tokens": tokens,
        "reason": reading.reason,
    }
    if is_terminal():
        record |= {"text": reading.text[:_SHOWN_CHARACTERS], "tokens": " ".join(tokens)[:_SHOWN_CHARACTERS]}
    return record
