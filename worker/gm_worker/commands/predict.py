import logging
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gm_worker.commands import file_options as files
from gm_worker.commands.options import with_settings
from gm_worker.commands.output import counted, is_terminal, print_table, printable
from gm_worker.commands.paths import check_output
from gm_worker.settings.feed import FeedSettings
from gm_worker.settings.models import ModelSettings
from gmcnn.errors import UserError
from gmcnn.posts.columns import ReadOptions

if TYPE_CHECKING:
    from gm_worker.files.prediction import Predictions

log = logging.getLogger(__name__)

_SHOWN_CHARACTERS = 500


@with_settings()
@files.with_read_options(labelled=False)
def command(
    options: ReadOptions,
    models: ModelSettings,
    feed: FeedSettings,
    texts: Annotated[list[str] | None, typer.Argument(help="Posts to tag.")] = None,
    input: Annotated[str | None, typer.Option(help="A file of posts, or - for standard input.")] = None,
    out: Annotated[Path | None, typer.Option(help="Write a .csv, .xlsx, .jsonl or .parquet file.")] = None,
    explain: Annotated[bool, typer.Option("--explain", help="Show the words behind each tag.")] = False,
) -> None:
    """Tag texts, or each row of a file, as consume would."""
    if bool(texts) == bool(input):
        raise UserError('Give either texts, as in predict "今天真开心", or --input FILE.')
    if (
        texts
        and len(texts) == 1
        and "." in texts[0][-8:]
        and len(texts[0]) < 100
        and Path(texts[0]).is_file()
    ):
        raise UserError(f"{texts[0]} is a file. To tag its rows, give --input {texts[0]}.")
    from gm_worker.files.export import EXPORT_KINDS, export, write_json_lines
    from gm_worker.files.prediction import Predictor
    from gm_worker.files.sheets import check_kind
    from gmcnn.posts.reader import Reader
    from gmcnn.posts.reading import Post
    from gmcnn.posts.rows import Row, read_rows

    if out:
        check_kind(out, EXPORT_KINDS)
        check_output("--out", out, input, *models.model)
    reader = Reader(feed.read_options(options))
    predictor = Predictor(models, reader, explain=explain, included=feed.included)
    given = (Row(number, Post(None, text)) for number, text in enumerate(texts or (), 1))
    rows = read_rows(input, reader) if input else given
    batches = _counted(predictor.predict(rows, input and printable(input)))
    if out:
        export(
            out,
            batches,
            tasks=predictor.tagger.tasks(),
            included=feed.included,
            kept=feed.keep,
        )
        log.info("Wrote %s", out)
    elif is_terminal():
        for batch in batches:
            print_predictions(batch)
    else:
        write_json_lines(batches, sys.stdout.buffer)


def _counted(batches: Iterable["Predictions"]) -> Iterator["Predictions"]:
    reasons: Counter[str] = Counter()
    total = 0
    for batch in counted(batches, "Tagging", lambda batch: len(batch.results)):
        total += len(batch.results)
        reasons.update(result.reason.partition(" (")[0] for result in batch.results if result.reason)
        yield batch
    if not total:
        log.warning("The input has no rows")
    if reasons:
        commonest = "; ".join(f"{count}: {reason}" for reason, count in reasons.most_common(5))
        log.warning("%d of %d rows got no tag (%s)", reasons.total(), total, commonest)


def print_predictions(batch: "Predictions") -> None:
    from rich.text import Text

    rows = []
    for result, text in zip(*batch, strict=True):
        shown = Text(printable(text[:_SHOWN_CHARACTERS]))
        tags = [printable(f"{tag.task}: {tag.label} {tag.score:.2f}") for tag in result.tags]
        for place, explanation in enumerate(result.explanation or ()):
            for phrase in explanation["phrases"]:
                shown.stylize("bold black on yellow", phrase["start"], phrase["end"])
                tags[place] += (
                    f"\n  {printable(phrase['text'])}  "
                    f"CNN {phrase['generalization']:+.1f}, memory {phrase['memorization']:+.1f}"
                )
        why_none = "deleted" if result.deleted else result.reason or "no tag"
        rows.append((shown, Text("\n".join(tags)) if tags else Text(printable(why_none), "dim")))
    print_table(("Post", "Tags"), rows)
