"""An LSTM or a GRU, read out by the mean of its states or by attention over them."""

from typing import Any

from torch import Tensor, nn

from gmcnn.models.layers import AttentionPool, Bidirectional, mean_over_time
from gmcnn.models.network import Network


class Recurrent(Network):
    def __init__(self, *, gru: bool, hidden: int, attention: bool, **shared: Any) -> None:
        super().__init__(features=2 * hidden, **shared)
        self.states = Bidirectional(nn.GRU if gru else nn.LSTM, shared["dimension"], hidden)
        self.pool = AttentionPool(2 * hidden) if attention else mean_over_time

    def represent(self, ids: Tensor, lengths: Tensor) -> Tensor:
        return self.pool(self.states(self.embedding(ids), lengths), lengths)
