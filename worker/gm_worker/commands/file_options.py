"""Options shared by the commands that read users' files, and by those that train."""

from collections.abc import Callable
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


Data = Annotated[
    Path, typer.Argument(help="Labelled posts: CSV, TSV, Excel, JSON, Parquet or fastText lines.")
]
Dev = Annotated[
    Path | None, typer.Option(help="Labelled posts for choosing settings. Default: a tenth of DATA.")
]
Vectors = Annotated[str, typer.Option(help="auto, none, a Hugging Face model, or a word2vec or GloVe file.")]
Concepts = Annotated[Path | None, typer.Option(help="ccr-cnn's file of word, concept and weight.")]
Epochs = Annotated[
    int | None, typer.Option(min=1, help="The most epochs; training stops sooner when dev loss does.")
]
Seed = Annotated[
    int, typer.Option(min=0, max=2**32 - 1, help="The same seed, data and machine give the same model.")
]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")]
Refit = Annotated[bool, typer.Option(help="With no --dev, train again on the held-out posts too.")]
Channels = Annotated[
    Literal["tuned", "static", "multichannel"],
    typer.Option(help="Whether pretrained vectors are tuned, fixed, or both."),
]
