"""CCR-CNN's knowledge base: a file of word, concept and weight, as Probase has or WordNet gives."""

import heapq
import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from gmcnn.errors import UserError
from gmcnn.models.network import Network
from gmcnn.posts.columns import comparable
from gmcnn.posts.files import tab_separated

Concepts = dict[str, dict[str, float]]  # Each word's concepts and their weights.


def read_concepts(path: Path | None) -> Concepts:
    if path is None:
        raise UserError("ccr-cnn needs --concepts FILE. `gm-worker concepts` builds one from WordNet.")
    concepts: Concepts = defaultdict(dict)
    for place, (number, cells) in enumerate(tab_separated(path)):
        if len(cells) == 3 and (weight := _weight(cells[2])) is not None:
            concepts[comparable(cells[0])][cells[1]] = weight
        elif place:  # The first line may be a header.
            raise UserError(
                f"Line {number} of {path} is not WORD, CONCEPT and WEIGHT with tabs between. "
                "A weight is a number from 0, such as 0.5."
            )
    if not concepts:
        raise UserError(f"{path} has no lines of WORD, CONCEPT and WEIGHT with tabs between.")
    return concepts


def _weight(cell: str) -> float | None:
    try:
        return weight if 0 <= (weight := float(cell)) < math.inf else None
    except ValueError:
        return None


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
