import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gm_worker.commands import file_options as files
from gm_worker.commands.options import with_settings
from gm_worker.commands.output import counted
from gm_worker.commands.paths import check_output
from gm_worker.commands.sources import from_file, from_topic
from gm_worker.files.sheets import check_kind, write_sheet
from gm_worker.settings.feed import FeedSettings
from gm_worker.settings.since import checked_since
from gm_worker.settings.stream import SourceSettings
from gmcnn.errors import UserError
from gmcnn.posts.columns import ReadOptions
from gmcnn.posts.reading import Post, Reading

if TYPE_CHECKING:
    from gmcnn.labelling.pool import Candidate

log = logging.getLogger(__name__)


@with_settings(unless_given="input", hidden=("keep", "include"))
@files.with_read_options(labelled=False)
def command(
    options: ReadOptions,
    cluster: SourceSettings | None,
    feed: FeedSettings,
    out: Annotated[Path, typer.Option(help="The sheet to write: .xlsx, .csv or .jsonl.")],
    input: Annotated[
        str | None, typer.Option(help="A file of posts, or - for standard input, in place of a topic.")
    ] = None,
    count: Annotated[int, typer.Option(min=1, max=200_000, help="How many posts.")] = 200,
    model: Annotated[
        str | None, typer.Option(help="Favour the posts that would teach this model most.")
    ] = None,
    random: Annotated[
        bool, typer.Option("--random", help="A plain random sample, copies included, to evaluate on.")
    ] = False,
    exclude: Annotated[
        list[Path] | None, typer.Option(help="A sheet whose posts are left out; repeat for several.")
    ] = None,
    labels: Annotated[
        Path | None, typer.Option(help="Labels and descriptions, for the drop-down. Default: the model's.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(help="Only a topic's posts from an ISO time, or an age such as 90m or 7d.")
    ] = None,
    seed: files.Seed = 0,
) -> None:
    """Choose posts from a topic or a file, into a sheet with an empty label column. Commits nothing."""
    from gmcnn.bundle import Bundle
    from gmcnn.classifier import Classifier
    from gmcnn.labelling import choosing
    from gmcnn.labelling.labeller import read_labels
    from gmcnn.labelling.sheet import FIRST_COLUMNS, GUESS_COLUMNS, check_no_label_is_lost
    from gmcnn.posts.reader import Reader
    from gmcnn.posts.rows import read_texts

    check_kind(out)
    check_output("--out", out, input, labels, *exclude or ())
    check_no_label_is_lost(out, [])
    readings = (
        from_topic(cluster, feed, _checked(since)) if cluster else from_file(input or "", feed, options)
    )
    if since and not cluster:
        raise UserError("--since is for a topic. Leave it out with --input.")
    classifier = Classifier(Bundle.load(model)) if model else None
    choices = list(read_labels(labels)) if labels else classifier.labels if classifier else ()
    excluded = [text for path in exclude or () for text in read_texts(path, Reader(ReadOptions()))]
    posts = _posts(counted(readings, "Reading"))
    if random:
        chosen = choosing.choose_at_random(posts, count, excluded=excluded, seed=seed)
    else:
        chosen = choosing.choose_to_learn_from(posts, count, model=classifier, excluded=excluded, seed=seed)
    if not chosen:
        raise UserError("There is no post to choose. See what is read with `gm-worker peek`.")
    if len(chosen) < count:
        log.warning("Only %d posts are left to choose from, not %d", len(chosen), count)
    header, rows = list(FIRST_COLUMNS), [[*post, None] for post in chosen]
    if classifier:
        header += GUESS_COLUMNS
        for row, tags in zip(rows, classifier.classify([post.text for post in chosen]), strict=True):
            row += ["; ".join(tag.label for tag in tags) or None, tags[0].score if tags else None]  # type: ignore[list-item]
    check_no_label_is_lost(out, [])  # Again, as it may have been saved meanwhile.
    write_sheet(out, header, rows, labels=choices)
    log.info("Wrote %d posts to %s. Fill in its label column, or run `gm-worker label`.", len(rows), out)


def _checked(since: str | None) -> str | None:
    try:
        return since and checked_since(since)
    except ValueError as error:
        raise UserError(f"--since: {error}.") from None


def _posts(readings: Iterable[Reading]) -> Iterator["Candidate"]:
    from gmcnn.labelling.pool import Candidate

    rejects: Counter[str | None] = Counter()
    for reading in readings:
        if type(reading) is Post:
            yield Candidate(reading.id, reading.text)
        elif reading.outcome == "reject":
            rejects[(reading.reason or "").partition(" (")[0]] += 1
    if rejects:
        log.warning(
            "%d messages could not be read. The commonest cause: %s",
            rejects.total(),
            rejects.most_common(1)[0][0],
        )
