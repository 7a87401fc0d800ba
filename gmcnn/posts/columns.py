"""What can be chosen about reading, and the usual names of the text, the label and the id."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from gmcnn.errors import UserError

MAX_VALUE_BYTES = 256 << 20

Role = Literal["text", "label", "id"]

# A plain name wins over the others: a sheet with "text" and "comment" is not ambiguous.
_PLAIN_NAMES = {"text": "text content review 正文 文本 内容", "label": "label labels 标签", "id": ""}
_OTHER_NAMES = {
    "text": "sentence tweet comment post body full_text text_raw rawcontent comment_text tweet_text "
    "review_text 微博正文 微博内容 评论 评论内容",
    "label": "sentiment emotion category class 情感 情绪 情绪标签 情感标签 类别 分类 标注 人工标注",
    # By preference. The first two are `id` with no digit lost.
    "id": "id_str idstr id comment_id note_id _id post_id tweet_id mid 微博id 编号 数据编号",
}
_SUGGESTS_LABELS = re.compile("label|gold|truth|correct|manual|human|actual|标注|标签|人工|正确|校正|核对")


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """A field is a column's name, a dotted path, or a number from 1 in a table with no header."""

    text_field: str | None = None
    id_field: str | None = None
    label_fields: tuple[str, ...] = ()  # With several, each says whether a post has the label of its name.
    label_separator: str | None = None
    keep: tuple[str, ...] = ()
    format: str = "auto"
    max_bytes: int = MAX_VALUE_BYTES
    sheet: str | None = None
    encoding: str | None = None

    def paths(self) -> dict[str, str]:
        """The option that gave each path, labels aside."""
        given = {self.text_field: "--text-field", self.id_field: "--id-field"}
        return dict.fromkeys(self.keep, "--keep") | {path: option for path, option in given.items() if path}


def comparable(name: object) -> str:
    """The form in which two names or texts count as the same."""
    folded = unicodedata.normalize("NFKC", str(name)).casefold()
    return " ".join(folded.replace("\ufeff", "").replace("\u200b", "").split())


@lru_cache(256)
def usual_keys(keys: tuple[str, ...], role: Role) -> list[str]:
    """The keys that have one of a role's usual names, by preference."""
    names = list(map(comparable, keys))
    for usual in (_PLAIN_NAMES[role], _OTHER_NAMES[role]):
        if found := [
            key for name in usual.split() for key, own in zip(keys, names, strict=True) if own == name
        ]:
            return found
    return ["data"] if role == "text" and {"id", "data", "label"} <= set(keys) else []  # Older doccano.


def is_plain(key: str, role: Role) -> bool:
    return comparable(key) in _PLAIN_NAMES[role].split()


def rivalry(keys: Sequence[str], role: Role) -> str:
    return f"{' and '.join(map(repr, keys))} could each hold the {role}; choose with --{role}-column"


def listed(keys: Sequence[str]) -> str:
    return ", ".join(repr(key[:24]) for key in keys[:12]) + ", ..." * (len(keys) > 12)


def usual_label(keys: tuple[str, ...]) -> str | None:
    """A name such as "emotion" may be a model's own output, so it must have no rival."""
    found = usual_keys(keys, "label")
    if found and not is_plain(found[0], "label"):
        found = found + [key for key in keys if key not in found and _SUGGESTS_LABELS.search(comparable(key))]
    if len(found) > 1:
        raise UserError(f"The columns {rivalry(found, 'label')}.")
    if found and (f"{found[0]} score" in keys or {"row", f"{found[0]}_score"} <= {*keys}):
        raise UserError(
            f"The column {found[0]!r} was written by `predict`, so it may hold a model's guesses. "
            "Name the column of true labels with --label-column, even if it is this one."
        )
    return found[0] if found else None
