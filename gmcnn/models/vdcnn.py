"""Conneau, Schwenk, Barrault and LeCun, "Very Deep Convolutional Networks for Text Classification" (2017)."""

from typing import Any

import torch
from torch import Tensor, nn

from gmcnn.models.layers import Convolution, k_max, shrink
from gmcnn.models.network import Network, within

_STAGES = 4


class Block(nn.Module):
    """Two convolutions, each with batch norm and ReLU, and a shortcut around them."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.convolutions = nn.ModuleList(
            Convolution(channels, outputs, 3, padding=1) for channels in (inputs, outputs)
        )
        self.norms = nn.ModuleList(nn.BatchNorm1d(outputs) for _ in range(2))
        self.shortcut = nn.Identity() if inputs == outputs else nn.Linear(inputs, outputs)

    def forward(self, sequence: Tensor, lengths: Tensor) -> Tensor:
        present, shortcut = within(lengths, sequence.shape[1]), self.shortcut(sequence)
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            responses = convolution(sequence.relu(), lengths)
            sequence = torch.zeros_like(responses).index_put((present,), norm(responses[present]))
        return (sequence + shortcut).relu()


class Vdcnn(Network):
    """Four stages, each with twice the filters and half the positions. One block a stage is depth 9."""

    def __init__(self, *, filters: int, blocks: int, top_k: int, hidden: int, **shared: Any) -> None:
        super().__init__(features=hidden, **shared)
        self.top_k, self.blocks_per_stage = top_k, blocks
        self.first = Convolution(shared["dimension"], filters, 3, padding=1)
        sizes = [filters << stage for stage in range(_STAGES) for _ in range(blocks)]
        self.blocks = nn.ModuleList(map(Block, [filters, *sizes], sizes))
        self.linear = nn.Sequential(
            nn.Linear(top_k * sizes[-1], hidden), nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU()
        )

    def represent(self, ids: Tensor, lengths: Tensor) -> Tensor:
        sequence = self.first(self.embedding(ids), lengths)
        for index, block in enumerate(self.blocks):
            if index and index % self.blocks_per_stage == 0:
                sequence, lengths = shrink(sequence, lengths, 2)
            sequence = block(sequence, lengths)
        return self.linear(
            k_max(sequence, lengths, torch.full_like(lengths, self.top_k), self.top_k).flatten(1)
        )
