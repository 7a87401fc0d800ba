"""Lai, Xu, Liu and Zhao, "Recurrent Convolutional Neural Networks for Text Classification" (2015).

With `highway`, Wen, Zhang, Luo and Wang's "Learning text representation using recurrent
convolutional neural network with highway layers" (2016).
"""

from typing import Any

import torch
from torch import Tensor, nn

from gmcnn.models.layers import Bidirectional, masked, max_over_time
from gmcnn.models.network import Network


class Rcnn(Network):
    """A word stands between its left and right contexts, which do not include it."""

    def __init__(self, *, hidden: int, filters: int, highway: bool, **shared: Any) -> None:
        super().__init__(features=filters, **shared)
        channels = shared["dimension"] + 2 * hidden
        self.contexts = Bidirectional(nn.LSTM, shared["dimension"], hidden)
        self.highway = nn.Linear(channels, 2 * channels) if highway else None
        self.latent = nn.Linear(channels, filters)

    def represent(self, ids: Tensor, lengths: Tensor) -> Tensor:
        embedded = self.embedding(ids)
        contexts = masked(self.contexts(embedded, lengths), lengths)
        left, right = nn.functional.pad(contexts, (0, 0, 1, 1)).chunk(2, dim=2)
        words = torch.cat([left[:, :-2], embedded, right[:, 2:]], dim=2)
        if self.highway:
            gate, transformed = self.highway(words).chunk(2, dim=2)
            words = gate.sigmoid() * transformed.relu() + (1 - gate.sigmoid()) * words
        return max_over_time(self.latent(words).tanh(), lengths)
