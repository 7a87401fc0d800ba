"""Which models tag the posts, and how."""

from typing import Any

from pydantic import Field, field_validator

from gm_worker.settings.section import Names, Section


class ModelSettings(Section, frozen=True):
    model: Names = Field(
        [],
        description="A model folder, a starter, or a sheet of labels and terms; repeat for several. "
        "Default: twitter-sentiment, weibo-emotion and weibo-sentiment.",
    )
    device: str = Field("auto", description="auto, cpu, cuda or cuda:N.")
    top_k: int | None = Field(None, ge=1, description="Give up to this many labels a model.")
    min_score: Names = Field(
        [], description="Give no label that scores less than N. TASK=N is for one task; repeat for several."
    )
    second_opinion: float = Field(
        0, ge=0, le=1, description="Send this share of posts, the least sure, to a model's kept teacher."
    )

    @field_validator("min_score", mode="before")
    @classmethod
    def _as_text(cls, given: Any) -> Any:
        """TOML has numbers of its own."""
        return (
            list(map(str, given))
            if isinstance(given, list)
            else given
            if isinstance(given, dict)
            else str(given)
        )

    @field_validator("min_score")
    @classmethod
    def _check_floors(cls, items: list[str]) -> list[str]:
        _parse_floors(items)
        return items

    @property
    def floors(self) -> dict[str, float]:
        """--min-score by task, and under "" for the others."""
        return _parse_floors(self.min_score)


def _parse_floors(items: list[str]) -> dict[str, float]:
    floors: dict[str, float] = {}
    for task, _, number in (item.rpartition("=") for item in items):
        if not (number.strip().replace(".", "", 1).isdecimal() and float(number) <= 1):
            raise ValueError("expected a score from 0 to 1, or TASK=SCORE, such as sentiment=0.8")
        if task.strip() in floors:
            raise ValueError(f"it was given 2 times for {task or 'every task'}. Give it once")
        floors[task.strip()] = float(number)
    return floors
