import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gm_worker.commands import file_options as files
from gm_worker.commands.output import is_terminal, print_json, print_table, progress_bar
from gm_worker.commands.paths import check_output
from gmcnn.posts.columns import ReadOptions

if TYPE_CHECKING:
    from gmcnn.evaluation.scores import Evaluation
    from gmcnn.evaluation.shares import ShareScores

log = logging.getLogger(__name__)

_WIDEST_CONFUSION = 12


@files.with_read_options(labelled=True)
def command(
    options: ReadOptions,
    data: files.Data,
    model: Annotated[str, typer.Option(help="A model folder or starter model.")],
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
    """Score a model on labelled posts. A post that gets no tag counts as a miss."""
    from gmcnn.bundle import SHOWN_DIGITS, Bundle
    from gmcnn.classifier import Classifier
    from gmcnn.evaluation.pages import write_report
    from gmcnn.evaluation.scores import evaluate
    from gmcnn.evaluation.shares import USUAL_SHARES, weigh_shares
    from gmcnn.posts.dataset import load_dataset

    if report:
        check_output("--report", report, data)
    bundle, dataset = Bundle.load(model), load_dataset(data, options)
    classifier = Classifier(bundle, device=device, second_opinion=second_opinion or 0)
    weighed = []
    if bundle.teacher and second_opinion != 0:
        consulting = classifier if second_opinion else Classifier(bundle, device=device, second_opinion=1)
        shares = {*USUAL_SHARES, second_opinion or 0}
        with progress_bar() as progress:
            for scores in weigh_shares(consulting, dataset, shares):
                weighed.append(scores)
                progress("Asking the teacher", scores.share / max(shares))
    evaluation = evaluate(classifier, dataset, min_score=min_score)
    title = f"{classifier.manifest.task} on {data.name}"
    identity: dict[str, Any] = {"model": model, "fingerprint": classifier.fingerprint[:SHOWN_DIGITS]}
    if weighed:
        identity["second_opinion"] = [scores._asdict() for scores in weighed]
    print_evaluation(evaluation, title, identity, precision=precision)
    if weighed and is_terminal():
        _print_shares(weighed)
    if report:
        write_report(report, evaluation, title)
        log.info("Wrote %s", report)


def _print_shares(weighed: list["ShareScores"]) -> None:
    rows = [
        (
            f"{share:g}",
            f"{sent:.1%}",
            *(f"{100 * score:.1f}" for score in scores),
            f"{error:.3f}",
            f"{rate:,.0f}",
        )
        for share, sent, *scores, error, rate in weighed
    ]
    headings = (
        "Share",
        "Sent",
        "Accuracy",
        "Macro-F1",
        "Macro-recall",
        "Calibration",
        "Posts/s",
    )
    print_table(headings, rows, title="With --second-opinion")


def print_evaluation(
    evaluation: "Evaluation", title: str, identity: dict[str, Any], *, precision: float = 0.9
) -> None:
    summary, threshold, labels = evaluation.summary(), evaluation.threshold_for(precision), evaluation.labels
    classes = evaluation.classes()
    rows = list(zip(labels, *(column.tolist() for column in classes), strict=True))
    confusion = None if evaluation.is_multi_label else evaluation.confusion().tolist()
    if not is_terminal():
        by_label = {label: dict(zip(classes._fields, scores, strict=True)) for label, *scores in rows}
        details = {
            "classes": by_label,
            "confusion": confusion,
            "threshold": threshold and threshold._asdict(),
        }
        print_json({**identity, "posts": len(evaluation.texts), **summary, **details})
        return
    percents = [
        (label, *(f"{100 * score:.1f}" for score in scores), support) for label, *scores, support in rows
    ]
    print_table(("Label", "Precision", "Recall", "F1", "Posts"), percents, title=title)
    if confusion and len(labels) <= _WIDEST_CONFUSION:
        print_table(
            ("Label \\ tag", *labels, "no tag"),
            [(label, *row) for label, row in zip(labels, confusion, strict=True)],
        )
    print(
        f"Accuracy {100 * summary['accuracy']:.1f}, macro-F1 {100 * summary['macro_f1']:.1f}, "
        f"macro-recall {100 * summary['macro_recall']:.1f}, "
        f"calibration error {summary['calibration_error']:.3f}."
    )
    if threshold:
        print(
            f"With --min-score {threshold.min_score}, {threshold.precision:.1%} of tags are right, "
            f"and {threshold.coverage:.1%} of posts keep one."
        )
    else:
        print(f"No --min-score makes {precision:.0%} of tags right.")
