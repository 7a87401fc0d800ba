import logging
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gm_worker.commands import file_options as files
from gm_worker.commands.output import print_records, progress_bar
from gm_worker.commands.paths import check_output
from gm_worker.files.sheets import check_kind, write_sheet
from gmcnn.errors import UserError
from gmcnn.posts.columns import ReadOptions

if TYPE_CHECKING:
    from gmcnn.labelling.labeller import Labeller

log = logging.getLogger(__name__)


@files.with_read_options(labelled=True)
def command(
    options: ReadOptions,
    posts: Annotated[Path, typer.Argument(metavar="SHEET", help="Posts, such as `sample` writes.")],
    labels: Annotated[Path, typer.Option(help="A sheet with the columns label and description.")],
    labeller: Annotated[
        str, typer.Option(help="An OpenAI-compatible URL, or a Hugging Face classifier or entailment model.")
    ],
    out: Annotated[Path, typer.Option(help="The sheet to write: .xlsx, .csv or .jsonl.")],
    labeller_model: Annotated[
        str | None, typer.Option(help="The model at that URL, unless it has only one.")
    ] = None,
    concurrency: Annotated[int, typer.Option(min=1, max=256, help="The most requests at once.")] = 4,
    device: files.Device = "auto",
) -> None:
    """Have a model fill in a sheet's empty labels. The same command goes on from where it stopped.

    A URL is sent the key in OPENAI_API_KEY, if that is set.
    """
    from gmcnn.labelling.labeller import Journal, read_labels
    from gmcnn.labelling.sheet import check_no_label_is_lost, read_sheet

    check_kind(out)
    check_output("--out", out, posts, labels)
    meanings, rows = read_labels(labels), read_sheet(posts, options)
    check_no_label_is_lost(out, rows)
    chosen = _open(labeller, labeller_model, meanings, concurrency, device)
    journal = Journal(out.with_name(f"{out.name}.answers"), chosen, meanings)
    empty = [row for row in rows if not row.cells["label"] and row.text.strip()]
    unasked = [text for text in dict.fromkeys(row.text for row in empty) if journal.answer(text) is None]
    log.info("%d posts will go to %s (%s)", len(unasked), chosen.name, chosen.place)
    with progress_bar() as progress:
        journal.ask(unasked, progress)
    counts = Counter(labelled=0, already_labelled=sum(bool(row.cells["label"]) for row in rows))
    counts.update(outside_the_labels=0, refused=0)
    for row in empty:
        answer = journal.answer(row.text)
        counts["labelled" if answer else "refused" if answer is None else "outside_the_labels"] += 1
        row.fill(answer or "", chosen.name)
    check_no_label_is_lost(out, rows)  # Again, as it may have been saved meanwhile.
    header = list(dict.fromkeys(name for row in rows for name in row.cells))
    write_sheet(
        out, header, ([row.cells.get(name) for name in header] for row in rows), labels=list(meanings)
    )
    if blank := len(empty) - counts["labelled"]:
        log.warning(
            "%d cells stay blank: the model refused those posts, or answered outside the labels", blank
        )
    print_records([dict(counts)])
    log.info("Wrote %s. Its new labels are model-labelled: read some, and correct any that are wrong.", out)


def _open(
    labeller: str, model: str | None, labels: dict[str, str], concurrency: int, device: str
) -> "Labeller":
    if labeller.lower().startswith(("http://", "https://")):
        from gmcnn.labelling.endpoint import Endpoint

        return Endpoint(labeller, model, labels, concurrency=concurrency)
    if model:
        raise UserError("--labeller-model goes with a URL in --labeller, such as http://127.0.0.1:8000/v1.")
    from gmcnn.labelling.local import LocalModel

    return LocalModel(labeller, labels, device=device)
