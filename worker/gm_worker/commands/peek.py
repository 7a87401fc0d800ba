from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gm_worker.commands import file_options as files
from gm_worker.commands.options import with_settings
from gm_worker.commands.output import is_terminal, print_records
from gm_worker.commands.sources import from_file, from_topic
from gm_worker.settings.feed import FeedSettings
from gm_worker.settings.models import ModelSettings
from gm_worker.settings.stream import SourceSettings
from gmcnn.posts.columns import ReadOptions
from gmcnn.posts.reading import Reading

if TYPE_CHECKING:
    from gmcnn.text.tokenise import Tokeniser

_SHOWN_CHARACTERS = 300


@with_settings(
    unless_given="input", hidden=("device", "top_k", "min_score", "keep", "include", "second_opinion")
)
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
    from gmcnn.bundle import Bundle, default_tokeniser
    from gmcnn.text.tokenise import Tokeniser

    trained = next((name for name in models.model if not Path(name).is_file()), None)
    tokeniser = Tokeniser(Bundle.load(trained).tensor("characters")) if trained else default_tokeniser()
    readings = from_topic(cluster, feed) if cluster else from_file(input or "", feed, options)
    print_records(
        _describe(reading, tokeniser)
        for reading in islice(readings, limit or (20 if is_terminal() else None))
    )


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
