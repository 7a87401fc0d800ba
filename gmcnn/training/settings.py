"""What can be chosen about a training run. Imports nothing heavy."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, get_args

from gmcnn.errors import UserError

# What is being done, and how much of it is finished, from 0 to 1.
Progress = Callable[[str, float], None]

Channels = Literal["tuned", "static", "multichannel"]


def no_progress(_doing: str, _share: float) -> None:
    pass


@dataclass(frozen=True, kw_only=True)
class TrainSettings:
    start_from: str | Path | None = None  # A model to correct, in place of training a new one.
    arch: str = "igm-cnn"
    network: Mapping[str, Any] = field(default_factory=dict)  # Overrides the architecture's own settings.
    vectors: str = "auto"
    channels: Channels = "tuned"
    concepts: Path | None = None
    chunks: int | None = None
    vocabulary_size: int = 60_000
    remove_stop_words: bool = False
    epochs: int | None = None
    refit: bool = True  # With no dev set, train again on the rows that were held out for one.
    seed: int = 0
    device: str = "auto"
    teacher: str | None = None
    teacher_epochs: int | None = None
    teacher_folder: Path | None = None
    keep_teacher: bool = False
    augment: int | None = None
    task: str = ""  # By default that of `start_from`, or else the folder's name.
    sources: Sequence[str] = ()

    def __post_init__(self) -> None:
        for one in fields(self) if self.start_from else ():
            is_given = getattr(self, one.name) != (one.default if one.default is not MISSING else {})
            if is_given and one.name not in ("start_from", "task", "sources", "seed", "device"):
                option = "set" if one.name == "network" else one.name.replace("_", "-")
                raise UserError(f"--from keeps the model's own recipe. Leave out --{option}, or --from.")
        if self.keep_teacher and not self.teacher:
            raise UserError("--keep-teacher needs a teacher to keep. Give --teacher NAME.")
        if self.channels not in get_args(Channels):
            raise UserError(
                f"channels cannot be {self.channels!r}. Choose from: {', '.join(get_args(Channels))}."
            )
        if self.chunks is not None and (type(self.chunks) is not int or self.chunks < 1):
            raise UserError(f"chunks cannot be {self.chunks!r}. Give a whole number from 1.")


def parse_settings(items: Sequence[str]) -> dict[str, Any]:
    """Reads items such as "filters=64,widths=1,2,3". A value is JSON, or failing that text."""
    settings = {}
    for item in items:
        for pair in re.split(r",(?=\w+=)", item):
            key, equals, value = pair.partition("=")
            if not equals:
                raise UserError(f"{pair!r} is not of the form KEY=VALUE, such as filters=64.")
            try:
                settings[key] = json.loads(f"[{value.strip('[]')}]" if "," in value else value.lower())
            except ValueError:
                settings[key] = value
    return settings
