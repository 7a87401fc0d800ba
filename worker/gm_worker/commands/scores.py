"""How `train` and `evaluate` show scores: tables on a terminal, and a record to a pipe."""

import logging
from typing import TYPE_CHECKING, Any

from gm_worker.commands.output import is_terminal, print_json, print_table

if TYPE_CHECKING:
    from gmcnn.evaluation.contest import Comparison
    from gmcnn.evaluation.scores import Evaluation
    from gmcnn.evaluation.shares import ShareScores

log = logging.getLogger(__name__)

_WIDEST_CONFUSION = 12
_NAMES = {"accuracy": "Accuracy", "macro_f1": "Macro-F1", "macro_recall": "Macro-recall"}


def print_evaluation(
    evaluation: "Evaluation", title: str, identity: dict[str, Any], *, precision: float = 0.9
) -> None:
    summary, threshold, labels = evaluation.summary(), evaluation.threshold_for(precision), evaluation.labels
    classes, intervals, baseline = (
        evaluation.classes(),
        evaluation.intervals(),
        evaluation.majority_baseline(),
    )
    rows = list(zip(labels, *(column.tolist() for column in classes), strict=True))
    confusion = None if evaluation.is_multi_label else evaluation.confusion().tolist()
    if never_found := evaluation.never_found():
        log.warning("%s never finds %s. Label more such posts.", identity["model"], ", ".join(never_found))
    if not is_terminal():
        details = {
            "classes": {label: dict(zip(classes._fields, scores, strict=True)) for label, *scores in rows},
            "confusion": confusion,
            "threshold": threshold and threshold._asdict(),
            "intervals": intervals,
            "majority_baseline": baseline,
            "never_found": never_found,
        }
        print_json({**identity, "posts": len(evaluation.texts), **summary, **details})
        return
    percents = [(label, *map(_percent, scores), support) for label, *scores, support in rows]
    print_table(("Label", "Precision", "Recall", "F1", "Posts"), percents, title=title)
    if confusion and len(labels) <= _WIDEST_CONFUSION:
        print_table(
            ("Label \\ tag", *labels, "no tag"),
            [(label, *row) for label, row in zip(labels, confusion, strict=True)],
        )
    print_table(
        ("", "Score", "95% interval", "Always the commonest label"),
        [
            (name, _percent(summary[key]), _span(intervals[key]), _percent(baseline[key]))
            for key, name in _NAMES.items()
        ],
    )
    print(f"Calibration error {summary['calibration_error']:.3f}.")
    if threshold:
        print(
            f"With --min-score {threshold.min_score}, {threshold.precision:.1%} of tags are right "
            f"({_span(threshold.interval)}), and {threshold.coverage:.1%} of posts keep one."
        )
    else:
        print(f"These posts show no --min-score that surely makes {precision:.0%} of tags right.")


def print_comparison(comparison: "Comparison") -> None:
    (first, second), gaps = comparison.models, comparison.differences
    if not is_terminal():
        counts = {name: getattr(comparison, name) for name in ("changed", "mended", "broken")}
        print_json({"comparison": comparison.models, **counts, **{key: gaps[key]._asdict() for key in gaps}})
        return
    rows = [
        (
            _NAMES[key],
            f"{100 * gap:+.1f}",
            _span(interval),
            "more than chance" if is_real else "may be chance",
        )
        for key, (gap, interval, _, is_real) in gaps.items()
    ]
    print()
    print_table(("", "Difference", "95% interval", "Verdict"), rows, title=f"{second}, against {first}")
    print(f"{comparison.changed} posts differ: {comparison.mended} now right, {comparison.broken} now wrong.")


def print_shares(weighed: list["ShareScores"]) -> None:
    rows = [
        (f"{share:g}", f"{sent:.1%}", *map(_percent, scores), f"{error:.3f}", f"{rate:,.0f}")
        for share, sent, *scores, error, rate in weighed
    ]
    print_table(
        ("Share", "Sent", *_NAMES.values(), "Calibration", "Posts/s"), rows, title="With --second-opinion"
    )


def _percent(share: float) -> str:
    return f"{100 * share:.1f}"


def _span(interval: tuple[float, float]) -> str:
    return " to ".join(map(_percent, interval))
