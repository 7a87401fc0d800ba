"""Zhou, Qi, Zheng, Xu, Bao and Xu, "Text Classification Improved by Integrating Bidirectional LSTM with
Two-dimensional Max Pooling" (2016).
"""

from typing import Any

from torch import Tensor, nn

from gmcnn.models.layers import Bidirectional, masked, max_over_time
from gmcnn.models.network import Network


class Blstm2dCnn(Network):
    """The sum of the two directions' states is an image, for a 3x3 convolution and 2D max pooling.

    The paper pads to a fixed length and flattens. Here the pooling window spans the whole post in
    time, and two channels across.
    """

    def __init__(self, *, hidden: int, filters: int, **shared: Any) -> None:
        super().__init__(features=filters * (hidden // 2), **shared)
        self.states = Bidirectional(nn.LSTM, shared["dimension"], hidden)
        self.convolution = nn.Conv2d(1, filters, 3, padding=1)

    def represent(self, ids: Tensor, lengths: Tensor) -> Tensor:
        states = self.states(self.dropout(self.embedding(ids)), lengths).unflatten(2, (2, -1)).sum(dim=2)
        maps = self.convolution(masked(states, lengths)[:, None])  # [post, filter, position, channel]
        pooled = nn.functional.max_pool2d(maps, (1, 2)).transpose(1, 2).flatten(2)
        return max_over_time(pooled, lengths).tanh()
