"""Xu and Cai, "Incorporating Context-Relevant Knowledge into CNN for Short Text Classification" (2019)."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from gmcnn.models.layers import Bidirectional, PeakConvolution, masked
from gmcnn.models.network import Network

TOP_CONCEPTS = 10


class CcrCnn(Network):
    """A BiGRU's state attends over each word's concepts; a CNN reads the word beside the result.

    The two tables of concepts are fixed, and are filled in by training.concepts.
    """

    word_concepts: Tensor

    def __init__(
        self, *, concepts: int, hidden: int, widths: Sequence[int], filters: int, **shared: Any
    ) -> None:
        super().__init__(features=len(widths) * filters, **shared)
        dimension = shared["dimension"]
        self.register_buffer("word_concepts", torch.zeros(shared["words"], TOP_CONCEPTS, dtype=torch.int32))
        self.concept_embedding = nn.Module()
        self.concept_embedding.register_buffer("weight", torch.zeros(concepts, dimension))
        self.context = Bidirectional(nn.GRU, dimension, hidden)
        self.query = nn.Linear(2 * hidden, dimension, bias=False)
        self.margin = max(widths) - 1
        self.convolutions = nn.ModuleList(
            PeakConvolution(2 * dimension, filters, width=width, batch_norm=False) for width in widths
        )

    def represent(self, ids: Tensor, lengths: Tensor) -> Tensor:
        embedded, concept_ids = self.embedding(ids), self.word_concepts[ids]
        # [post, position, concept, channel]
        concepts = self.get_buffer("concept_embedding.weight")[concept_ids]
        scores = (concepts @ self.query(self.context(embedded, lengths))[..., None]).float()
        attention = scores.masked_fill(concept_ids[..., None] == 0, -1e9).softmax(dim=2)
        joined = masked(torch.cat([embedded, (attention * concepts).sum(dim=2)], dim=2), lengths)
        padded = nn.functional.pad(joined, (0, 0, self.margin, self.margin))
        return torch.cat([layer(padded, lengths, self.margin) for layer in self.convolutions], dim=1)
