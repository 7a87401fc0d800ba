"""A list of terms, served as a model: a post gets the label of every term that it names."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from gmcnn.bundle import default_tokeniser
from gmcnn.engines.probabilities import SCORE_STEPS
from gmcnn.errors import UserError
from gmcnn.posts.dataset import label_key
from gmcnn.posts.lists import Entry, read_list
from gmcnn.text.characters import LETTER
from gmcnn.text.packing import pack
from gmcnn.text.terms import TermFinder, spellings
from gmcnn.text.tokenise import Tokens
from gmcnn.text.versions import TEXT_VERSION


class Keywords:
    is_multi_label = True

    def __init__(self, task: str, entries: Sequence[Entry]) -> None:
        self.task, self._entries, self.tokeniser = task, entries, default_tokeniser()
        names = {label_key(entry.label): entry.label for entry in reversed(entries)}  # The first spelling.
        places = {key: place for place, key in enumerate(sorted(names))}
        self.labels = tuple(names[key] for key in places)
        tokens = self.tokeniser.tokenise(pack([entry.detail for entry in entries]))
        for entry, first, end in zip(entries, tokens.offsets, tokens.offsets[1:], strict=False):
            if tokens.kinds[first:end].max(initial=0) < LETTER:
                raise UserError(
                    f"The term {entry.detail!r} in row {entry.number} of {task} has no word to match: "
                    "links and @mentions are never read. List the plain name, or remove the row."
                )
        labelled = zip(spellings(tokens), (places[label_key(entry.label)] for entry in entries), strict=True)
        terms, label_places = zip(*sorted(set(labelled)), strict=True)
        self._finder, self._label_of_term = TermFinder(terms), np.array(label_places)
        parts = (self.labels, terms, label_places, self.tokeniser.digest, TEXT_VERSION)
        self.fingerprint = hashlib.sha256(msgspec.msgpack.encode(parts)).hexdigest()

    @classmethod
    def load(cls, path: Path) -> "Keywords":
        return cls(Path(path.name.removesuffix(".gz")).stem, read_list(path, "term"))

    def __reduce__(self) -> tuple[Any, ...]:
        return Keywords, (self.task, self._entries)

    def match(self, tokens: Tokens) -> tuple[np.ndarray, np.ndarray]:
        """The posts that name a term, and their picks, as `pick_labels` gives them, in the labels' order."""
        posts, terms = self._finder.find(tokens)
        posts, labels = np.divmod(
            np.unique(posts * len(self.labels) + self._label_of_term[terms]), len(self.labels)
        )
        rows, firsts, counts = np.unique(posts, return_index=True, return_counts=True)
        picks = np.full((len(rows), counts.max(initial=1)), -1, np.int64)
        owners = np.repeat(np.arange(len(rows)), counts)
        picks[owners, np.arange(len(posts)) - firsts[owners]] = labels * SCORE_STEPS + SCORE_STEPS - 1
        return rows, picks
