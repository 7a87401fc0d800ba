"""The vectors that a base's words start from: several views of each word, joined."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from devtools.pretraining.plans import Plan
from gmcnn.text.characters import build_character_rules
from gmcnn.text.encoder import RESERVED_WORDS, Encoder, TextSettings
from gmcnn.text.packing import pack
from gmcnn.training.vectors import in_words, load_vectors, principal_components

_WINDOW, _CONTEXTS, _AXES = 3, 12_000, 160


def starting_vectors(words: Sequence[str], posts: Sequence[str], plan: Plan) -> np.ndarray:
    views = [principal_components(load_vectors(plan.tables, words))[:, :384], from_neighbours(words, posts)]
    if plan.sentence_encoder:
        views.append(from_sentence_encoder(words, plan.sentence_encoder))
    return joined(views)


def joined(views: Sequence[np.ndarray]) -> np.ndarray:
    """The first view, which every word has, counts most."""
    units = [view / np.linalg.norm(view, axis=1, keepdims=True).clip(min=1e-9) for view in views]
    return principal_components(np.hstack([units[0], *(0.6 * unit for unit in units[1:])]))


def from_neighbours(words: Sequence[str], posts: Sequence[str]) -> np.ndarray:
    """Factorises the words' positive mutual information with their neighbours (Levy and Goldberg, 2014)."""
    first = len(RESERVED_WORDS)
    encoder = Encoder([*RESERVED_WORDS, *words], build_character_rules(), TextSettings())
    counts = sparse.csr_array((first + len(words), _CONTEXTS), dtype=np.float32)
    for start in range(0, len(posts), 100_000):
        encoded = encoder.encode(pack(posts[start : start + 100_000]))
        ids = np.insert(encoded.ids, encoded.offsets.repeat(_WINDOW), 0)  # Zeros keep posts apart.
        for gap in (*range(-_WINDOW, 0), *range(1, _WINDOW + 1)):
            near = np.roll(ids, gap)
            kept = (ids >= first) & (near >= first) & (near < _CONTEXTS)
            weights = np.full(kept.sum(), 1 / abs(gap), np.float32)
            counts += sparse.csr_array((weights, (ids[kept], near[kept])), counts.shape)
    pairs, of_word, of_context = counts.tocoo(), counts.sum(axis=1), counts.sum(axis=0) ** 0.75
    pairs.data = np.log(pairs.data * of_context.sum() / (of_word[pairs.row] * of_context[pairs.col])).clip(
        min=0
    )
    information = pairs.tocsr()
    information.eliminate_zeros()
    axes, strengths, _ = randomized_svd(information, _AXES + 1, n_iter=3, random_state=0)
    return (axes * np.sqrt(strengths))[first:, 1:]  # The first axis is only frequency.


def from_sentence_encoder(words: Sequence[str], name: str) -> np.ndarray:
    """Each word read as a sentence, which composes the pieces that an input table can only average."""
    import torch
    import transformers

    tokenizer, encoder = (
        transformers.AutoTokenizer.from_pretrained(name),
        transformers.AutoModel.from_pretrained(name),
    )
    pieces = tokenizer([in_words(word) for word in words], truncation=True, max_length=10)["input_ids"]
    lengths = np.array([len(ids) for ids in pieces])
    states = np.zeros((len(words), encoder.config.hidden_size), np.float32)
    for rows in (np.flatnonzero(lengths == length) for length in np.unique(lengths)):
        for batch in np.array_split(rows, len(rows) // 200 + 1):
            with torch.inference_mode():
                states[batch] = encoder(torch.tensor([pieces[row] for row in batch]))[0].mean(dim=1).numpy()
    return states - states.mean(axis=0)
