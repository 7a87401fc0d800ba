"""What a text's ids depend on, beside a model's own files and jieba's dictionary."""

from functools import cache
from importlib.metadata import version

TEXT_VERSION = 2  # Raise it with any change that gives some text other ids.


@cache
def text_versions() -> tuple[int | str, ...]:
    return TEXT_VERSION, *map(version, ("simplemma", "wordfreq", "pypinyin"))
