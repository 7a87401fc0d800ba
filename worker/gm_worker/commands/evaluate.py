import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gm_worker.commands import file_options as files
from gm_worker.commands.output import is_terminal, progress_bar
from gm_worker.commands.paths import check_output
from gm_worker.commands.scores import print_comparison, print_evaluation, print_shares
from gmcnn.posts.columns import ReadOptions

if TYPE_CHECKING:
    from gmcnn.evaluation.shares import ShareScores
    from gmcnn.posts.dataset import Dataset

log = logging.getLogger(__name__)


@files.with_read_options(labelled=True)
def command(
    options: ReadOptions,
    data: files.Data,
    model: Annotated[
        list[str], typer.Option(help="A model folder or a starter; repeat it to compare several.")
    ],
    map: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FROM=TO", help="Give a label another name, or merge labels; repeat for several."
        ),
    ] = None,
    report: Annotated[Path | None, typer.Option(help="Also write an HTML page.")] = None,
    precision: Annotated[
        float, typer.Option(min=0, max=1, help="Find the --min-score that gives this precision.")
    ] = 0.9,
    min_score: Annotated[
        float | None, typer.Option(min=0, max=1, help="Score as if served with this --min-score.")
    ] = None,
    second_opinion: Annotated[
        float | None,
        typer.Option(
            min=0, max=1, help="Score as if served with this share. 0 also skips the table of shares."
        ),
    ] = None,
    device: files.Device = "auto",
) -> None:
    """Score models on labelled posts, and compare them. A post that gets no tag counts as a miss."""
    from gmcnn.bundle import SHOWN_DIGITS
    from gmcnn.evaluation.contest import compare_pairs, evaluate_alike, parse_renames
    from gmcnn.evaluation.pages import write_report
    from gmcnn.model_set import load_models
    from gmcnn.posts.dataset import load_dataset

    if report:
        check_output("--report", report, data, *model)
    renames, names, dataset = (
        parse_renames(map or []),
        list(dict.fromkeys(model)),
        load_dataset(data, options),
    )
    if guessed := sum(bool(labeller) for labeller in dataset.labellers):
        log.warning(
            "%d of these posts are model-labelled, so the scores show agreement with a model", guessed
        )
    models = dict(zip(names, load_models(names, device, second_opinion or 0), strict=True))
    evaluations = evaluate_alike(models, dataset, renames, min_score=min_score)
    for name, evaluation in evaluations.items():
        identity: dict[str, Any] = {"model": name, "fingerprint": models[name].fingerprint[:SHOWN_DIGITS]}
        weighed = [] if second_opinion == 0 else _weigh(name, models[name], dataset, renames, device)
        if weighed:
            identity["second_opinion"] = [scores._asdict() for scores in weighed]
        print_evaluation(evaluation, f"{name} on {data.name}", identity, precision=precision)
        if weighed and is_terminal():
            print_shares(weighed)
    comparisons = list(compare_pairs(evaluations))
    for comparison in comparisons:
        print_comparison(comparison)
    if report:
        write_report(report, evaluations, comparisons, f"Scores on {data.name}")
        log.info("Wrote %s", report)


def _weigh(
    name: str, model: Any, dataset: "Dataset", renames: dict[str, str], device: str
) -> list["ShareScores"]:
    """Nothing, unless the model keeps a teacher."""
    from gmcnn.bundle import keeps_teacher
    from gmcnn.classifier import Classifier
    from gmcnn.evaluation.contest import evaluate_alike
    from gmcnn.evaluation.shares import USUAL_SHARES, weigh_shares
    from gmcnn.model_set import load

    if not (isinstance(model, Classifier) and keeps_teacher(model.manifest)):
        return []
    shares, weighed = {*USUAL_SHARES, model.second_opinion.share if model.second_opinion else 0}, []
    asking = model if model.second_opinion else load(name, device=device, second_opinion=1)
    with progress_bar() as progress:
        for scores in weigh_shares(
            asking, dataset, shares, lambda: evaluate_alike({name: asking}, dataset, renames)[name]
        ):
            weighed.append(scores)
            progress("Asking the teacher", scores.share / max(shares))
    return weighed
