"""Options shared by the commands that read users' files, and by those that train."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

import typer

from gm_worker.commands.signatures import Command, expand
from gmcnn.posts.columns import ReadOptions

_READ_OPTIONS = {
    "text_column": "The text's column: a name, or a number from 1 if there is no header.",
    "label_column": "The label's column.",
    "id_column": "The id's column.",
    "label_separator": "What separates several labels in one cell.",
    "sheet": "The sheet of a workbook.",
    "encoding": "The file's encoding, such as utf-8, gb18030 or big5.",
}


def with_read_options(*, labelled: bool) -> Callable[[Command], Command]:
    """Replaces the parameter `options` with those of ReadOptions."""
    declared = {
        name: Annotated[str | None, typer.Option(help=meaning, rich_help_panel="Files")]
        for name, meaning in _READ_OPTIONS.items()
        if not name.startswith("id" if labelled else "label")
    }
    makers = {"options": lambda arguments: ReadOptions(**{name: arguments[name] for name in declared})}
    return lambda command: expand(command, makers, declared)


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
