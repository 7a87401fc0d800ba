"""Options shared by the commands that read users' files, and by those that train."""

from pathlib import Path
from typing import Annotated, Literal

import typer


def _reading(description: str) -> typer.models.OptionInfo:
    return typer.Option(help=description, rich_help_panel="Files")


Data = Annotated[
    Path, typer.Argument(help="Labelled posts: CSV, TSV, Excel, JSON, Parquet or fastText lines.")
]
Dev = Annotated[
    Path | None, typer.Option(help="Labelled posts for choosing settings. Default: a tenth of DATA.")
]
TextColumn = Annotated[
    str | None, _reading("The text's column: a name, or a number from 1 if there is no header.")
]
LabelColumn = Annotated[str | None, _reading("The label's column.")]
IdColumn = Annotated[str | None, _reading("The id's column.")]
LabelSeparator = Annotated[str | None, _reading("What separates several labels in one cell.")]
Sheet = Annotated[str | None, _reading("The sheet of a workbook.")]
Encoding = Annotated[str | None, _reading("The file's encoding, such as utf-8, gb18030 or big5.")]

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
