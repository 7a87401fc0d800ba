"""Kim, "Convolutional Neural Networks for Sentence Classification" (2014).

This is also the generalization branch of GM-CNN and, with batch norm, of IGM-CNN.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from gmcnn.models.layers import PeakConvolution
from gmcnn.models.network import Network
from gmcnn.text.encoder import EDGE


class TextCnn(Network):
    def __init__(self, *, widths: Sequence[int], filters: int, batch_norm: bool, **shared: Any) -> None:
        super().__init__(features=len(widths) * filters, **shared)
        self.margin = max(widths) - 1
        self.convolutions = nn.ModuleList(
            PeakConvolution(shared["dimension"], filters, width=width, batch_norm=batch_norm)
            for width in widths
        )

    def represent(self, ids: Tensor, lengths: Tensor) -> Tensor:
        embedded = self.embedding(nn.functional.pad(ids, (self.margin, self.margin), value=EDGE))
        return torch.cat([layer(embedded, lengths, self.margin) for layer in self.convolutions], dim=1)
