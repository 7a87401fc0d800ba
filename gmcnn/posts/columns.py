"""Finds the text, label and id among a file's columns."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gmcnn.errors import UserError

USUAL_NAMES = {
    "text": (
        *("text", "content", "review", "sentence", "tweet", "comment", "post", "body", "full_text"),
        *("正文", "文本", "内容", "微博正文", "微博内容", "评论", "评论内容"),
    ),
    "label": (
        *("label", "labels", "sentiment", "emotion", "category", "class"),
        *("标签", "情感", "情绪", "情绪标签", "情感标签", "类别", "分类"),
    ),
    "id": ("id", "id_str", "_id", "post_id", "tweet_id", "mid", "微博id", "编号", "数据编号"),
}
# These win over the other usual names: a sheet with "text" and "comment" is not ambiguous.
_PLAIN_NAMES = {
    "text",
    "content",
    "review",
    "正文",
    "文本",
    "内容",
    "label",
    "标签",
    "情感",
    "情绪标签",
    "类别",
}


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """A column is given by its name, or by its number from 1 in a file with no header."""

    text_column: str | None = None
    label_column: str | None = None
    id_column: str | None = None
    label_separator: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    plain: bool = False  # Every line of a text file is a post.


class Columns(NamedTuple):
    text: int
    label: int | None
    id: int | None


def comparable(name: object) -> str:
    """The form in which two names or texts count as the same."""
    folded = unicodedata.normalize("NFKC", str(name)).casefold()
    return " ".join(folded.replace("\ufeff", "").replace("\u200b", "").split())


def find_columns(header: Sequence[object], options: ReadOptions, *, labelled: bool) -> Columns | None:
    """None if this is not a header with the columns needed."""
    names = [comparable(name) for name in header]
    text = _find(names, "text", options.text_column)
    if text is None:
        return None
    label = _find(names, "label", options.label_column) if labelled else None
    post_id = _find(names, "id", options.id_column)
    if (labelled and label is None) or (options.id_column and post_id is None):
        return None
    return Columns(text, label, post_id)


def numbered_columns(options: ReadOptions, *, labelled: bool) -> Columns | None:
    given = (options.text_column, options.label_column, options.id_column)
    text, label, post_id = (
        int(name) - 1 if name and name.isdecimal() and int(name) else None for name in given
    )
    return None if text is None or (labelled and label is None) else Columns(text, label, post_id)


def missing_columns(header: Sequence[object], options: ReadOptions, *, labelled: bool) -> str:
    names = [comparable(name) for name in header]
    wanted = {"text": options.text_column}
    if labelled:
        wanted["label"] = options.label_column
    if options.id_column:
        wanted["id"] = options.id_column
    missing = [role for role, given in wanted.items() if _find(names, role, given) is None] or list(wanted)
    found = ", ".join(repr(str(name)[:24]) for name in header[:12])
    what = " or ".join(f"column {wanted[role]!r}" if wanted[role] else f"{role} column" for role in missing)
    remedy = " and ".join(f"--{role}-column" for role in missing)
    return f"no {what} among {found}. Give {remedy} a name, or a number from 1 if there is no header"


def _find(names: list[str], role: str, given: str | None) -> int | None:
    wanted = (comparable(given),) if given else USUAL_NAMES[role]
    matches = [index for name in wanted for index, other in enumerate(names) if name == other]
    matches = [index for index in matches if names[index] in _PLAIN_NAMES] or matches
    if len(matches) > 1 and role != "id":
        choices = " and ".join(repr(names[index]) for index in sorted(matches))
        raise UserError(f"The columns {choices} could each hold the {role}. Choose with --{role}-column.")
    return matches[0] if matches else None
