"""Kalchbrenner, Grefenstette and Blunsom, "A Convolutional Neural Network for Modelling Sentences" (2014)."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from gmcnn.models.layers import Convolution, k_max
from gmcnn.models.network import Network


class Dcnn(Network):
    """Layers of wide convolution along each embedding row, folding, dynamic k-max pooling and tanh."""

    def __init__(self, *, widths: Sequence[int], maps: Sequence[int], top_k: int, **shared: Any) -> None:
        rows = shared["dimension"]
        super().__init__(features=top_k * maps[-1] * rows // 2 ** len(widths), **shared)
        self.top_k, self.maps = top_k, maps
        # Channels are ordered by row, then by feature map; a group is one row.
        self.convolutions = nn.ModuleList()
        for width, inputs, outputs in zip(widths, [1, *maps[:-1]], maps, strict=True):
            self.convolutions.append(
                Convolution(rows * inputs, rows * outputs, width, padding=width - 1, groups=rows)
            )
            rows //= 2

    def represent(self, ids: Tensor, lengths: Tensor) -> Tensor:
        sequence, counts, depth = self.embedding(ids), lengths, len(self.convolutions)
        for layer, (convolution, maps) in enumerate(zip(self.convolutions, self.maps, strict=True), 1):
            wide = convolution(sequence, counts)
            counts = counts + wide.shape[1] - sequence.shape[1]
            folded = wide.unflatten(2, (-1, 2, maps)).sum(dim=3).flatten(2)
            keep = ((lengths * (depth - layer) + depth - 1) // depth).clamp(min=self.top_k)
            sequence = k_max(folded, counts, keep, int(keep.max())).tanh()
            counts = torch.minimum(keep, counts)
        return sequence.flatten(1)
