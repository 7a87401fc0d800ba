"""Chooses the posts that are most worth a person's time to label."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

import numpy as np

from gmcnn.bundle import default_tokeniser
from gmcnn.classifier import Classifier
from gmcnn.frames import BATCH_SIZE
from gmcnn.labelling.pool import Candidate, draw
from gmcnn.opinion.mixing import sureness
from gmcnn.text.copies import SKETCH_SIZE, sketches
from gmcnn.text.packing import pack

_LEAST_POOL, _POOL_PER_POST = 50_000, 5
_ALIKE = 0.6  # Posts that share this much of their words come from one template.
_BAND = 3


def choose_at_random(
    posts: Iterable[Candidate], count: int, *, excluded: Sequence[str] = (), seed: int = 0
) -> list[Candidate]:
    """Copies keep their share, so scores on these hold for the whole feed."""
    return draw(posts, count, excluded=excluded, seed=seed, fold_copies=False)


def choose_to_learn_from(
    posts: Iterable[Candidate],
    count: int,
    *,
    model: Classifier | None = None,
    excluded: Sequence[str] = (),
    seed: int = 0,
) -> list[Candidate]:
    """No two are alike. With a model, they are the ones that it is least sure of, for each of its labels."""
    pool = draw(
        posts, max(_LEAST_POOL, _POOL_PER_POST * count), excluded=excluded, seed=seed, fold_copies=True
    )
    if model:
        pool = [pool[row] for row in _most_instructive(model, [post.text for post in pool])]
    is_new = islice(_are_new(chain(excluded, (post.text for post in pool))), len(excluded), None)
    return list(islice((post for post, keep in zip(pool, is_new, strict=True) if keep), count))


def _most_instructive(model: Classifier, texts: Sequence[str]) -> list[int]:
    """The labels take turns, so that a rare one gets as many posts as a common one."""
    scores = model.scores(texts)
    gaps = sureness(scores, model.manifest.scoring.thresholds)
    order = np.argsort(gaps, kind="stable")
    order = order[np.isfinite(gaps[order])]  # A post that it cannot read teaches it nothing.
    guesses, turns = scores[order].argmax(axis=1), np.empty(len(order), np.int64)
    for label in np.unique(guesses):
        turns[guesses == label] = np.arange(np.count_nonzero(guesses == label))
    return order[np.argsort(turns, kind="stable")].tolist()


def _are_new(texts: Iterator[str]) -> Iterator[bool]:
    """Whether each text is unlike all the new ones before it. Only those that share a band are compared."""
    holders: dict[bytes, np.ndarray] = {}
    while batch := list(islice(texts, BATCH_SIZE)):
        for sketch in sketches(default_tokeniser().tokenise(pack(batch))):
            bands = [band.tobytes() for band in sketch.reshape(-1, _BAND)]
            rivals = (holders[band] for band in bands if band in holders)
            is_new = all(np.count_nonzero(rival == sketch) < _ALIKE * SKETCH_SIZE for rival in rivals)
            if is_new:
                holders.update(dict.fromkeys(bands, sketch))
            yield is_new
