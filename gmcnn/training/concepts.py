"""CCR-CNN's knowledge base: a file of word, concept and weight, as Probase has or WordNet gives."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from torch import Tensor

from gmcnn.data.files import SPREADSHEET_ENCODINGS, as_text, open_bytes
from gmcnn.errors import UserError
from gmcnn.models.network import Network

_ANCESTORS = 3
_HYPERNYM_POINTERS = ("@", "@i")

Concepts = dict[str, dict[str, float]]  # Each word's concepts and their weights.


def read_concepts(path: Path | None) -> Concepts:
    if path is None:
        raise UserError("ccr-cnn needs --concepts FILE. `gm-worker concepts` builds one from WordNet.")
    concepts: Concepts = defaultdict(dict)
    for number, fields in enumerate(_tab_separated(path), 1):
        try:
            word, concept, weight = fields
            concepts[word.strip().lower()][concept] = float(weight)
        except ValueError:
            if number > 1 and any(fields):  # The first line may be a header.
                raise UserError(
                    f"Line {number} of {path} is not WORD, CONCEPT and WEIGHT with tabs between."
                ) from None
    if not concepts:
        raise UserError(f"{path} has no lines of WORD, CONCEPT and WEIGHT with tabs between.")
    return concepts


def attach_concepts(network: Network, concepts: Concepts, words: Sequence[str], word_vectors: Tensor) -> None:
    """Gives each word its top concepts, and each concept the weighted mean of its words' vectors."""
    import simplemma

    word_concepts, vectors = (
        network.get_buffer("word_concepts"),
        network.get_buffer("concept_embedding.weight"),
    )
    members: dict[str, list[tuple[int, float]]] = defaultdict(list)
    of_word = [
        concepts.get(word) or concepts.get(simplemma.lemmatize(word, "en").lower(), {}) for word in words
    ]
    for word_id, weights in enumerate(of_word):
        for concept, weight in weights.items():
            members[concept].append((word_id, weight))
    # Row 0 stands for no concept. One that has a single word would only repeat that word.
    shared = [concept for concept in members if len(members[concept]) > 1]
    kept = heapq.nlargest(len(vectors) - 1, shared, key=lambda concept: len(members[concept]))
    rows = {concept: row for row, concept in enumerate(kept, 1)}
    for concept, row in rows.items():
        word_ids, shares = zip(*members[concept], strict=True)
        vectors[row] = torch.tensor(shares) @ word_vectors[list(word_ids)] / max(sum(shares), 1e-9)
    for word_id, weights in enumerate(of_word):
        ranked = sorted(
            (concept for concept in weights if concept in rows), key=weights.__getitem__, reverse=True
        )
        top = [rows[concept] for concept in ranked[: word_concepts.shape[1]]]
        word_concepts[word_id, : len(top)] = torch.tensor(top, dtype=word_concepts.dtype)


def concepts_from_wordnet(folder: Path, chinese: Path | None) -> Iterator[tuple[str, str, float]]:
    """A noun's concepts are its senses' nearest ancestors. Nearer ones and commoner senses weigh more."""
    names, parents = {}, {}
    for offset, _file, _type, count, *rest in _wordnet_lines(folder / "data.noun"):
        pointers = rest[2 * int(count, 16) + 1 :]
        names[offset] = f"{rest[0]}.{offset}"
        parents[offset] = [
            pointers[at + 1] for at in range(0, len(pointers) - 3, 4) if pointers[at] in _HYPERNYM_POINTERS
        ]
    senses = {
        word: rest[-int(count) :] for word, _type, count, *rest in _wordnet_lines(folder / "index.noun")
    }
    for synset, *_, word in _tab_separated(chinese) if chinese else ():
        if synset.endswith("-n") and synset[:-2] in names:
            senses.setdefault(word.replace("+", ""), []).append(synset[:-2])
    for word, offsets in senses.items():
        weights: dict[str, float] = defaultdict(float)
        for rank, offset in enumerate(offsets if "_" not in word else (), 1):
            level = [offset]
            for depth in range(1, _ANCESTORS + 1):
                level = [parent for child in level for parent in parents[child]]
                for ancestor in level:
                    weights[names[ancestor]] += 1 / (rank * depth)
        yield from ((word, concept, round(weight, 4)) for concept, weight in weights.items())


def _wordnet_lines(path: Path) -> Iterator[list[str]]:
    if not path.is_file():
        raise UserError(f"There is no {path}. Give WordNet 3.0's dict folder; Debian's wordnet-base has it.")
    lines = path.read_text("latin-1").splitlines()
    return (line.partition("|")[0].split() for line in lines if not line.startswith(" "))


def _tab_separated(path: Path) -> Iterator[list[str]]:
    with as_text(open_bytes(path), str(path), encoding=None, likely=SPREADSHEET_ENCODINGS) as lines:
        for line in lines:
            fields = line.strip("\ufeff\n").split("\t")
            yield fields if len(fields) > 1 else [*fields, ""]
