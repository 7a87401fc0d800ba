"""A post's labels, as labelling tools, pandas and people write them."""

import re
from collections.abc import Sequence
from functools import lru_cache

from gmcnn.errors import UserError
from gmcnn.posts.columns import ReadOptions, comparable, listed, usual_label
from gmcnn.posts.node import Node

# A list as Python or NumPy prints it. "[泪]" is not one.
_ITEM = re.compile(r"""'([^']*)'|"([^"]*)"|(-?\d+(?:\.\d+)?)""")
_PRINTED_LIST = re.compile(rf"[\[({{][\s,]*+(?:(?:{_ITEM.pattern})[\s,]*+)*+[\])}}]")
_YES, _NO = {"1", "true", "yes", "y", "x", "是", "✓", "√"}, {"0", "false", "no", "n", "否", ""}

# The columns in which `label` records which model answered, and what. A label that differs is a person's.
LABELLER, MODEL_LABEL = "model-labelled by", "model's answer"

Labels = tuple[str, ...] | None  # None where nobody has labelled the post.


class BadLabel(Exception):
    """Why one row's labels cannot be used."""


class LabelReader:
    def __init__(self, options: ReadOptions, posts: Sequence[Node]) -> None:
        """`posts` are the file's first, by which the label's field is chosen for all."""
        self._separator = options.label_separator
        self._questions = tuple(dict.fromkeys(name for post in posts for name in _answers(post)))
        self.fields = options.label_fields or (self._choose(posts),)
        self.unmatched = set(self.fields)
        keys = {_letters(key): key for key in {key for post in posts for key in post.members}}
        self._origin = [keys.get(_letters(name), name) for name in (LABELLER, MODEL_LABEL)]

    def _choose(self, posts: Sequence[Node]) -> str:
        if len(self._questions) > 1:
            raise UserError(f"The tasks answer {listed(self._questions)}. Choose one with --label-column.")
        keys = tuple(
            dict.fromkeys(key for post in posts for level in post.lineage() for key in level.members)
        )
        if field := next(iter(self._questions), None) or usual_label(keys):
            return field
        raise UserError(
            f"There is no label column among {listed(keys)}. Give --label-column a name or a dotted path, "
            "or a number from 1 if there is no header. Repeat it if each label has its own column."
        )

    def read(self, post: Node) -> Labels:
        if len(self.fields) > 1:
            return self._from_columns(post)
        (field,) = self.fields
        if field in self._questions:
            return _tidied(self._from_answers(post, field), self._separator)
        cell = post.members.get(field) or (found.json if (found := post.find(field)) else None)
        if cell is None:
            return None
        self.unmatched.discard(field)
        return _from_cell(bytes(cell), self._separator)

    def labeller(self, post: Node, labels: tuple[str, ...]) -> str:
        """The model that gave these labels, or "" if a person did."""
        by, answer_key = self._origin
        if by not in post.members:
            return ""
        answer = _tidied(_labels_in(post.at(answer_key)), self._separator) or ()
        is_unchanged = list(map(comparable, answer)) == list(map(comparable, labels))
        return " ".join((post.child(by).text() or "").split()) if is_unchanged else ""

    def _find(self, post: Node, field: str) -> Node | None:
        if found := post.at(field) or post.find(field):
            self.unmatched.discard(field)
        return found

    def _from_columns(self, post: Node) -> Labels:
        """A row of noes is a labelled post, and a row of blanks is not."""
        cells = [
            comparable("".join(_labels_in(self._find(post, field)))).removesuffix(".0")
            for field in self.fields
        ]
        if not set(cells) <= _YES | _NO:
            raise BadLabel("with several --label-column, each must hold 1 or 0, true or false, or yes or no")
        return (
            tuple(field for field, cell in zip(self.fields, cells, strict=True) if cell in _YES)
            if any(cells)
            else None
        )

    def _from_answers(self, post: Node, question: str) -> list[str]:
        self.unmatched.discard(question)
        answers = _answers(post).get(question, [[]])
        if len(set(map(frozenset, answers))) > 1:
            raise BadLabel("its annotations disagree")
        return answers[0]


def _letters(name: str) -> str:
    return "".join(filter(str.isalpha, comparable(name)))


@lru_cache(4096)
def _from_cell(cell: bytes, separator: str | None) -> Labels:
    return _tidied(_labels_in(Node(cell)), separator)


def _tidied(labels: list[str], separator: str | None) -> Labels:
    parts = [part for label in labels for part in label.split(separator)] if separator else labels
    return tuple(" ".join(part.split()) for part in parts if part.strip()) or None


def _answers(post: Node) -> dict[str, list[list[str]]]:
    """Each annotation's choices in a Label Studio task, by question. Predictions are not labels."""
    task = post.parent
    annotations = task and post.key == "data" and (task.at("annotations") or task.at("completions"))
    answers: dict[str, list[list[str]]] = {}
    for annotation in _items(annotations or None):
        for result in () if annotation.value("was_cancelled") else _items(annotation.at("result")):
            if (
                choices := result.at("value.choices")
                or result.at("value.rating")
                or result.at("value.taxonomy")
            ):
                answers.setdefault(str(result.value("from_name")), []).append(_choices(choices))
    return answers


def _choices(choices: Node) -> list[str]:
    """A taxonomy gives each choice as its path."""
    paths = [item for item in _items(choices) if type(item.content) is list]
    return ["/".join(_labels_in(path)) for path in paths] or _labels_in(choices)


def _items(node: Node | None) -> list[Node]:
    return node.items() if node and type(node.content) is list else []


def _labels_in(node: Node | None) -> list[str]:
    if node is None or node.content is None:
        return []
    node = node.opened()
    if "choices" in node.members:  # Label Studio's flat exports.
        return _labels_in(node.child("choices"))
    if type(node.content) is list:
        items = node.items()
        if any(type(item.content) is list for item in items):
            raise BadLabel("the labels are spans of the text, not classes")
        labels = [label for item in items for label in _labels_in(item)]
    elif type(node.content) is dict:
        raise BadLabel("the label is an object; give --label-column the dotted path to its name")
    else:
        text = node.text() if type(node.content) is not bool else str(node.content)
        if not (text and _PRINTED_LIST.fullmatch(text.strip())):
            return [text or ""]
        labels = ["".join(parts) for parts in _ITEM.findall(text)]
        labels = [Node(f'"{label}"'.encode()).content if "\\u" in label else label for label in labels]
    if labels.count("0") > 1:
        raise BadLabel(
            "the label is a row of zeros and ones; give --label-column a path for each, such as label.0"
        )
    return labels
