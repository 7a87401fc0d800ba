"""Joulin, Grave, Bojanowski and Mikolov, "Bag of Tricks for Efficient Text Classification" (2017)."""

from typing import Any

import torch
from torch import Tensor, nn

from gmcnn.models.layers import mean_over_time
from gmcnn.models.network import Network
from gmcnn.text.encoder import EDGE

_HASH_MULTIPLIER = 116_049_371


class FastText(Network):
    """The mean of the embeddings of a post's words and of its hashed word n-grams."""

    def __init__(self, *, ngrams: int, buckets: int, **shared: Any) -> None:
        super().__init__(features=shared["dimension"], **shared)
        self.ngrams = ngrams
        self.ngram_embedding = nn.Embedding.from_pretrained(
            torch.zeros(buckets, shared["dimension"]), freeze=False
        )

    def represent(self, ids: Tensor, lengths: Tensor) -> Tensor:
        total, hashes = self.embedding(ids), ids
        for back in range(1, self.ngrams):
            earlier = nn.functional.pad(ids, (back, 0), value=EDGE)[:, :-back]
            hashes = (hashes * _HASH_MULTIPLIER + earlier) % self.ngram_embedding.num_embeddings
            total = total + self.ngram_embedding(hashes)
        return mean_over_time(total, lengths) / self.ngrams
