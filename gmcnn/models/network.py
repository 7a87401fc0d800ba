"""What every architecture has in common."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


class Network(nn.Module):
    """Maps ids [post, position], padded with EDGE, and lengths [post] to logits [post, label].

    A subclass implements `represent`, whose result for a post must not depend on its padding.
    """

    def __init__(self, *, words: int, dimension: int, labels: int, features: int, dropout: float) -> None:
        super().__init__()
        self.embedding: nn.Module = nn.Embedding(words, dimension)
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(features, labels)

    def learn_spellings(self, words: Sequence[str]) -> None:
        """Called once before training, for an architecture that must know what some ids stand for."""

    def represent(self, ids: Tensor, lengths: Tensor) -> Tensor:
        """[post, feature]"""
        raise NotImplementedError

    def forward(self, ids: Tensor, lengths: Tensor) -> Tensor:
        return self.output(self.dropout(self.represent(ids, lengths)))


def within(lengths: Tensor, size: int) -> Tensor:
    """[post, size]: true at the positions that a post fills."""
    return torch.arange(size, device=lengths.device) < lengths[:, None]
