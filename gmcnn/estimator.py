"""IGM-CNN as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from gmcnn.classifier import Classifier
from gmcnn.frames import Texts, text_batches
from gmcnn.posts.dataset import Dataset
from gmcnn.training.recipe import train_model
from gmcnn.training.settings import TrainSettings


class TextClassifier(ClassifierMixin, BaseEstimator):
    """Takes one column of raw texts, with one label each. The parameters are those of `gmcnn.train`.

    scikit-learn needs a label for every row, so a text that the model cannot read gets the classes' shares.
    """

    def __init__(
        self,
        *,
        arch: str = TrainSettings.arch,
        network: dict[str, Any] | None = None,
        vectors: str = TrainSettings.vectors,
        chunks: int | None = None,
        vocabulary_size: int = TrainSettings.vocabulary_size,
        epochs: int | None = None,
        refit: bool = True,
        device: str = "cpu",
        seed: int = 0,
    ) -> None:
        self.arch, self.network, self.vectors, self.chunks = arch, network, vectors, chunks
        self.vocabulary_size, self.epochs, self.refit = vocabulary_size, epochs, refit
        self.device, self.seed = device, seed

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array, tags.input_tags.allow_nan = True, False, True
        return tags

    def fit(self, X: Texts, y: Any) -> Self:
        texts = [text for _, batch in text_batches(X) for text in batch]
        check_consistent_length(texts, y)
        if (kind := type_of_target(y)) not in ("binary", "multiclass"):
            raise ValueError(f"y is {kind}. Give one label a text, or use gmcnn.train for several.")
        self.classes_, places = np.unique(column_or_1d(y), return_inverse=True)
        self.class_prior_ = np.bincount(places) / len(places)
        # By number, since classes may be of any type, or differ only in case.
        data = Dataset("X", texts, [(f"{place:04}",) for place in places.tolist()])
        settings = TrainSettings(**self.get_params() | {"network": self.network or {}})
        self.model_ = Classifier(train_model(data, None, settings).bundle, device=self.device)
        return self

    def predict_proba(self, X: Texts) -> np.ndarray:
        check_is_fitted(self)
        scores = self.model_.scores(X).astype(np.float64)
        scores[~scores.any(axis=1)] = self.class_prior_
        return scores / scores.sum(axis=1, keepdims=True)

    def predict(self, X: Texts) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]
