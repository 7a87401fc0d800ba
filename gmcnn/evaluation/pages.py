"""Self-contained HTML pages. Every value is escaped, and the pages' policy forbids scripts besides."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from gmcnn.evaluation.scores import Evaluation

_MISTAKES_SHOWN = 40


class Axis(NamedTuple):
    title: str
    ticks: Sequence[float]
    is_logarithmic: bool = False

    @classmethod
    def around(cls, title: str, values: Sequence[float], *, is_logarithmic: bool = False) -> "Axis":
        if is_logarithmic:
            powers = range(math.floor(math.log10(min(values))), math.floor(math.log10(max(values))) + 2)
            return cls(title, [10.0**power for power in powers], True)
        step = next(step for step in (0.5, 1, 2, 5, 10, 20) if max(values) - min(values) <= 7 * step)
        return cls(
            title,
            [
                step * tick
                for tick in range(math.floor(min(values) / step), math.floor(max(values) / step) + 2)
            ],
        )

    def share(self, value: float) -> float:
        """How far along the axis a value lies, from 0 to 1."""
        low, at, high = (
            math.log10(number) if self.is_logarithmic else number
            for number in (self.ticks[0], value, self.ticks[-1])
        )
        return (at - low) / (high - low)


class Point(NamedTuple):
    x: float
    y: float
    name: str = ""


def write_page(path: Path, template: str, **values: Any) -> None:
    loader = jinja2.PackageLoader("gmcnn.evaluation")
    pages = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    pages.filters["percent"] = lambda share: f"{100 * share:.1f}"
    path.write_text(pages.get_template(template).render(values), "utf-8", "replace")


def write_report(path: Path, evaluation: Evaluation, title: str) -> None:
    percents = range(0, 101, 20)
    write_page(
        path,
        "report.html",
        title=title,
        evaluation=evaluation,
        classes=list(zip(evaluation.labels, *evaluation.classes(), strict=True)),
        axes=(Axis("Score (%)", percents), Axis("Tags that were right (%)", percents)),
        curve=[
            Point(100 * bin.score, 100 * bin.precision, f"{bin.tags:,}") for bin in evaluation.calibration()
        ],
        mistakes=evaluation.worst_mistakes(_MISTAKES_SHOWN),
    )
