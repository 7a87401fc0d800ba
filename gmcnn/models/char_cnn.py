"""Zhang, Zhao and LeCun, "Character-level Convolutional Networks for Text Classification" (2015)."""

from typing import Any

from torch import Tensor, nn

from gmcnn.models.layers import Convolution, max_over_time, shrink
from gmcnn.models.network import Network

_WIDTHS = (7, 7, 3, 3, 3, 3)
_POOLED_LAYERS = 2


class CharCnn(Network):
    """Six convolutions and three linear layers.

    The paper pads every text to 1,014 characters and flattens. Posts are short, so the last pooling
    here is over the whole post.
    """

    def __init__(self, *, filters: int, hidden: int, **shared: Any) -> None:
        super().__init__(features=hidden, **shared)
        inputs = [shared["dimension"], *[filters] * (len(_WIDTHS) - 1)]
        self.convolutions = nn.ModuleList(
            Convolution(channels, filters, width, padding=width // 2)
            for channels, width in zip(inputs, _WIDTHS, strict=True)
        )
        self.linear = nn.Sequential(
            nn.Linear(filters, hidden), nn.ReLU(), self.dropout, nn.Linear(hidden, hidden), nn.ReLU()
        )
        for layer in self.modules():
            if isinstance(layer, nn.Conv1d | nn.Linear):  # With no batch norm, the signal must not fade.
                nn.init.kaiming_normal_(layer.weight)

    def represent(self, ids: Tensor, lengths: Tensor) -> Tensor:
        sequence = self.embedding(ids)
        for layer, convolution in enumerate(self.convolutions):
            sequence = convolution(sequence, lengths).relu()
            if layer < _POOLED_LAYERS:
                sequence, lengths = shrink(sequence, lengths, 3)
        return self.linear(max_over_time(sequence, lengths))
