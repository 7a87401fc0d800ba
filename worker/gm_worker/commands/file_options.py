"""Options shared by the commands that read users' files, and by those that train."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from gm_worker.commands.signatures import Command, expand
from gmcnn.posts.columns import ReadOptions


def _option(meaning: str, *names: str, kind: Any = str) -> Any:
    return Annotated[kind | None, typer.Option(*names, help=meaning, metavar="TEXT", rich_help_panel="Files")]


_OF_ANY_FILE = {
    "sheet": _option("The sheet of a workbook."),
    "encoding": _option("The file's encoding, such as utf-8, gb18030 or big5."),
}
_OF_LABELLED_FILES = {
    "text_field": _option(
        "The text's column or dotted path, or its number from 1 if there is no header.",
        "--text-column",
        "--text-field",
    ),
    "label_fields": _option(
        "The label's column or dotted path; repeat it if each label has a column.",
        "--label-column",
        "--label-field",
        kind=list[str],
    ),
    "id_field": _option("The id's column or dotted path.", "--id-column", "--id-field"),
    "label_separator": _option("What separates several labels in one cell."),
}


def with_read_options(*, labelled: bool) -> Callable[[Command], Command]:
    """Replaces the parameter `options` with those of ReadOptions. FeedSettings has the others."""
    declared = _OF_LABELLED_FILES | _OF_ANY_FILE if labelled else _OF_ANY_FILE

    def make(arguments: dict[str, Any]) -> ReadOptions:
        given = {name: arguments[name] for name in declared}
        given["label_fields"] = tuple(given.get("label_fields") or ())
        return ReadOptions(**given)

    return lambda command: expand(command, {"options": make}, declared)


def in_panel(panel: str, meaning: str, *names: str, **limits: Any) -> Any:
    return typer.Option(*names, help=meaning, rich_help_panel=panel, **limits)


research = partial(in_panel, "For research")

Data = Annotated[Path, typer.Argument(help="Labelled posts: a CSV, Excel, JSON or Parquet file.")]
Dev = Annotated[
    Path | None, typer.Option(help="Labelled posts for choosing settings. Default: a tenth of DATA.")
]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The same seed and data give the same result.")]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")]
Vectors = Annotated[str, research("auto, none, a Hugging Face model, or a word2vec or GloVe file.")]
Concepts = Annotated[Path | None, research("ccr-cnn's file of word, concept and weight.")]
Epochs = Annotated[int | None, research("The most epochs.", min=1)]
Refit = Annotated[bool, research("With no --dev, train again on the held-out posts too.")]
Channels = Annotated[
    Literal["tuned", "static", "multichannel"], research("tuned, static or multichannel vectors.")
]
