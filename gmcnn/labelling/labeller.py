"""What every labeller has in common: the labels on offer, and a journal of the answers already paid for."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Protocol

import msgspec

from gmcnn.errors import UserError
from gmcnn.posts.dataset import label_key
from gmcnn.posts.lists import read_list
from gmcnn.training.settings import Progress

NO_LABEL = ""  # An answer that is none of the labels.


class Labeller(Protocol):
    name: str  # For the sheet and the model's card.
    place: str  # Where the posts go. It holds no secret.
    identity: str  # Differs for any other model.

    def answers(self, texts: Sequence[str]) -> Iterator[tuple[str, str | None]]:
        """Each text with its label or NO_LABEL, in any order. None is a refusal, which costs nothing."""


def read_labels(path: Path) -> dict[str, str]:
    """Each label's description."""
    entries = read_list(path, "description")
    firsts: dict[str, int] = {}
    for entry in entries:
        if (first := firsts.setdefault(label_key(entry.label), entry.number)) != entry.number:
            raise UserError(f"{path}: rows {first} and {entry.number} have the same label. Keep one.")
    if len(entries) < 2:
        raise UserError(f"{path} needs at least two labels. Add one, such as 'other', for all other posts.")
    return {entry.label: entry.detail for entry in entries}


class Journal:
    """A line for each answer, written as it comes. It holds a hash of the question, and no text."""

    def __init__(self, path: Path, labeller: Labeller, labels: Mapping[str, str]) -> None:
        self._path, self._labeller = path, labeller
        self._question = msgspec.json.encode((labeller.identity, labels), order="sorted")
        self._answers: dict[str, str] = {}
        for line in path.read_bytes().splitlines() if path.exists() else ():
            with suppress(msgspec.DecodeError):  # A kill can cut the last one short.
                key, answer = msgspec.json.decode(line, type=tuple[str, str])
                self._answers[key] = answer

    def answer(self, text: str) -> str | None:
        return self._answers.get(self._key(text))

    def ask(self, texts: Sequence[str], progress: Progress) -> None:
        with self._path.open("ab", buffering=0) as file, closing(self._labeller.answers(texts)) as answers:  # type: ignore[type-var]
            for done, (text, answer) in enumerate(answers, 1):
                if answer is not None:
                    self._answers[key := self._key(text)] = answer
                    file.write(b"\n" + msgspec.json.encode((key, answer)))
                progress("Labelling", done / len(texts))

    def _key(self, text: str) -> str:
        return hashlib.blake2b(self._question + text.encode(), digest_size=16).hexdigest()
