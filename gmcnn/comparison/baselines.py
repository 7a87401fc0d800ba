"""Classical classifiers from scikit-learn, gensim's Doc2Vec and the fastText library, on our own tokens.

Each tries a few settings and keeps the one with the best dev macro-F1.
"""

import pickle
import tempfile
import warnings
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise, product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from gensim.models.doc2vec import Doc2Vec, TaggedDocument
from sklearn import ensemble
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from gmcnn.errors import needs_extra
from gmcnn.text.characters import CHINESE, build_character_rules
from gmcnn.text.packing import pack
from gmcnn.text.tokenise import Tokeniser

FASTTEXT = "fasttext-library"
FEATURES = ("bow", "ngram", "tfidf")

Labelled = tuple[Sequence[str], np.ndarray]  # Texts, and each one's label as a number.


class Fitted(NamedTuple):
    predict: Callable[[Sequence[str]], np.ndarray]
    size_bytes: int


def _stacking(seed: int) -> list[Any]:
    members = [("bayes", MultinomialNB(alpha=0.1)), ("svm", LinearSVC(C=0.3, random_state=seed))]
    return [ensemble.StackingClassifier(members, LogisticRegression(max_iter=500), cv=3)]


def _perceptrons(seed: int) -> list[Any]:
    """Each step updates every input's weights, so only the most telling features go in."""
    return [
        make_pipeline(
            SelectKBest(chi2, k=30_000),
            MLPClassifier(64, learning_rate_init=0.003, max_iter=epochs, random_state=seed),
        )
        for epochs in (2, 5, 20)
    ]


class _ParagraphVectors:
    """Doc2Vec's distributed bag of words (Le and Mikolov, 2014), as a vectoriser."""

    def __init__(self, seed: int) -> None:
        self._seed = seed

    def fit_transform(self, spaced: Sequence[str]) -> np.ndarray:
        documents = [TaggedDocument(text.split(), [row]) for row, text in enumerate(spaced)]
        epochs = int(np.clip(250_000 // len(spaced), 20, 100))
        self._model = Doc2Vec(
            documents, dm=0, vector_size=300, min_count=1, sample=0, epochs=epochs, workers=1, seed=self._seed
        )
        return self.transform(spaced)  # Inferred, as those of the posts to be tagged will be.

    def transform(self, spaced: Sequence[str]) -> np.ndarray:
        return np.array([self._model.infer_vector(text.split()) for text in spaced])


# Each baseline's usual features, and its candidates for a seed.
_CLASSICAL: dict[str, tuple[str, Callable[[int], list[Any]]]] = {
    "naive-bayes": ("ngram", lambda _: [MultinomialNB(alpha=alpha) for alpha in (0.1, 0.3, 1)]),
    "knn": (
        "tfidf",
        lambda _: [KNeighborsClassifier(count, metric="cosine", weights="distance") for count in (10, 30)],
    ),
    "svm": (
        "tfidf",
        lambda seed: [
            LinearSVC(C=penalty, class_weight=weights, dual=True, tol=1e-2, random_state=seed)
            for penalty, weights in product((0.03, 0.1, 0.3, 1), (None, "balanced"))
        ],
    ),
    "decision-tree": ("bow", lambda seed: [DecisionTreeClassifier(min_samples_leaf=2, random_state=seed)]),
    "random-forest": ("bow", lambda seed: [ensemble.RandomForestClassifier(100, random_state=seed)]),
    "adaboost": (
        "bow",
        lambda seed: [
            ensemble.AdaBoostClassifier(
                DecisionTreeClassifier(max_depth=4), n_estimators=200, random_state=seed
            )
        ],
    ),
    "gradient-boosting": (
        "bow",
        lambda seed: [
            ensemble.GradientBoostingClassifier(
                n_estimators=200, learning_rate=0.2, max_features=0.1, random_state=seed
            )
        ],
    ),
    "stacking": ("tfidf", _stacking),
    "mlp": ("tfidf", _perceptrons),
    "doc2vec": (
        "doc2vec",
        lambda _: [
            make_pipeline(StandardScaler(), LogisticRegression(C=penalty, max_iter=300))
            for penalty in (0.01, 1)
        ],
    ),
}

BASELINES = (*_CLASSICAL, FASTTEXT)


def _words_and_pairs(spaced: str) -> list[str]:
    words = spaced.split()
    return [*words, *map(" ".join, pairwise(words))]


def _character_ngrams(spaced: str) -> list[str]:
    if CHINESE.search(spaced):
        text, sizes = spaced.replace(" ", ""), range(1, 3)
    else:
        text, sizes = f" {spaced} ", range(2, 6)
    return [text[start : start + size] for size in sizes for start in range(len(text) - size + 1)]


def _vectoriser(features: str, seed: int) -> Any:
    if features == "doc2vec":
        return _ParagraphVectors(seed)
    if features == "tfidf":
        return make_union(
            *(
                TfidfVectorizer(analyzer=cut, sublinear_tf=True)
                for cut in (_words_and_pairs, _character_ngrams)
            )
        )
    return CountVectorizer(analyzer=str.split if features == "bow" else _words_and_pairs, dtype=np.float32)


def fit_baseline(
    name: str, features: str | None, train: Labelled, dev: Labelled, *, seed: int, refit: bool
) -> Fitted:
    """With `refit`, the chosen settings are trained again on both sets, as our own models are."""
    tokeniser = Tokeniser(build_character_rules())

    def spaced(texts: Sequence[str]) -> list[str]:
        return [" ".join(tokens) for tokens in tokeniser.tokenise(pack(texts)).by_post()]

    train, dev = (spaced(train[0]), train[1]), (spaced(dev[0]), dev[1])
    everything = ([*train[0], *dev[0]], np.concatenate([train[1], dev[1]])) if refit else None
    with warnings.catch_warnings(action="ignore"):
        if name == FASTTEXT:
            fitted = _fit_fasttext(train, dev, everything, seed)
        else:
            usual_features, candidates = _CLASSICAL[name]
            fitted = _fit_classical(
                _vectoriser(features or usual_features, seed), candidates(seed), train, dev, everything
            )
    return fitted._replace(predict=lambda texts: fitted.predict(spaced(texts)))


def _best(candidates: Iterable[Any], predict: Callable[[Any], np.ndarray], truth: np.ndarray) -> Any:
    return max(candidates, key=lambda candidate: f1_score(truth, predict(candidate), average="macro"))


def _fit_classical(
    vectoriser: Any, candidates: list[Any], train: Labelled, dev: Labelled, everything: Labelled | None
) -> Fitted:
    inputs, dev_inputs = vectoriser.fit_transform(train[0]), vectoriser.transform(dev[0])
    model = _best(candidates, lambda model: model.fit(inputs, train[1]).predict(dev_inputs), dev[1])
    if everything:
        model.fit(vectoriser.fit_transform(everything[0]), everything[1])
    return Fitted(
        lambda texts: model.predict(vectoriser.transform(texts)), len(pickle.dumps((vectoriser, model)))
    )


def _fit_fasttext(train: Labelled, dev: Labelled, everything: Labelled | None, seed: int) -> Fitted:
    with needs_extra("compare", FASTTEXT):
        import fasttext

    def predict(model: Any, texts: Sequence[str]) -> np.ndarray:
        return np.array(
            [
                int(labels[0].removeprefix("__label__")) if labels else 0
                for labels in model.predict(list(texts))[0]
            ]
        )

    with tempfile.TemporaryDirectory() as scratch:
        lines, stored = Path(scratch, "train.txt"), Path(scratch, "model.bin")

        def fit(data: Labelled, epochs: int, subwords: tuple[int, int]) -> Any:
            rows = np.random.default_rng(seed).permutation(len(data[0]))  # It reads the file in order.
            lines.write_text("".join(f"__label__{data[1][row]} {data[0][row]}\n" for row in rows), "utf-8")
            shape = {"dim": 20, "wordNgrams": 2, "bucket": 500_000, "minn": subwords[0], "maxn": subwords[1]}
            return fasttext.train_supervised(
                str(lines), epoch=epochs, lr=0.3, thread=1, seed=seed, verbose=0, **shape
            )

        subwords = (1, 3) if np.mean([bool(CHINESE.search(text)) for text in train[0]]) > 0.5 else (3, 5)
        chosen = _best(
            product((3, 8, 25), ((0, 0), subwords)),
            lambda settings: predict(fit(train, *settings), dev[0]),
            dev[1],
        )
        model = fit(everything or train, *chosen)
        model.save_model(str(stored))
        return Fitted(lambda texts: predict(model, texts), stored.stat().st_size)
