"""Zhou, Sun, Liu and Lau, "A C-LSTM Neural Network for Text Classification" (2015)."""

from typing import Any

from torch import Tensor, nn

from gmcnn.models.layers import Convolution, last_step
from gmcnn.models.network import Network


class CLstm(Network):
    """An LSTM reads the convolution's windows in order, with no pooling between them."""

    def __init__(self, *, width: int, filters: int, hidden: int, **shared: Any) -> None:
        super().__init__(features=hidden, **shared)
        self.convolution = Convolution(shared["dimension"], filters, width, padding=width // 2)
        self.lstm = nn.LSTM(filters, hidden, batch_first=True)

    def represent(self, ids: Tensor, lengths: Tensor) -> Tensor:
        windows = self.convolution(self.dropout(self.embedding(ids)), lengths).relu()
        return last_step(self.lstm(windows)[0], lengths)
