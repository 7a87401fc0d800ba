"""Self-contained HTML pages. Every value is escaped, and the pages' policy forbids scripts besides."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from gmcnn.evaluation.contest import Comparison
from gmcnn.evaluation.scores import Evaluation

_MISTAKES_SHOWN = 40
_LETTER_PIXELS, _LINE_PIXELS = 6.1, 12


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


class Mark(NamedTuple):
    """A point in pixels from the chart's top left, and where its name starts."""

    x: float
    y: float
    name: str
    name_x: float
    name_y: float


def place_marks(axes: tuple[Axis, Axis], points: Sequence[Point], width: int, height: int) -> list[Mark]:
    """Each name goes on the side of its point where it covers the least."""
    spots = [(width * axes[0].share(point.x), height * (1 - axes[1].share(point.y))) for point in points]
    taken = [(x - 4, x + 4, y + 4) for x, y in spots]  # Left, right and baseline.
    marks = []
    for (x, y), point in zip(spots, points, strict=True):
        size = _LETTER_PIXELS * len(point.name)
        sides = [(x + 7, y + 4), (x - 7 - size, y + 4), (x - size / 2, y - 9), (x - size / 2, y + 17)]
        covered = [
            sum(
                left < end and start < left + size and abs(base - line) < _LINE_PIXELS
                for start, end, line in taken
            )
            for left, base in sides
        ]
        left, base = sides[covered.index(min(covered))]
        taken.append((left, left + size, base))
        marks.append(Mark(round(x, 1), round(y, 1), point.name, round(left, 1), round(base, 1)))
    return marks


def write_page(path: Path, template: str, **values: Any) -> None:
    loader = jinja2.PackageLoader("gmcnn.evaluation")
    pages = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    pages.filters["percent"] = lambda share: f"{100 * share:.1f}"
    pages.globals["place_marks"] = place_marks
    path.write_text(pages.get_template(template).render(values), "utf-8", "replace")


def write_report(
    path: Path, evaluations: Mapping[str, Evaluation], comparisons: Sequence[Comparison], title: str
) -> None:
    percents = range(0, 101, 20)
    models = [
        {
            "name": name,
            "evaluation": evaluation,
            "classes": list(zip(evaluation.labels, *evaluation.classes(), strict=True)),
            "curve": [
                Point(100 * bin.score, 100 * bin.precision, f"{bin.tags:,}")
                for bin in evaluation.calibration()
            ],
            "mistakes": evaluation.worst_mistakes(_MISTAKES_SHOWN),
        }
        for name, evaluation in evaluations.items()
    ]
    axes = (Axis("Score (%)", percents), Axis("Tags that were right (%)", percents))
    write_page(path, "report.html", title=title, models=models, comparisons=comparisons, axes=axes)
