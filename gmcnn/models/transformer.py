"""A small encoder from Vaswani and others, "Attention Is All You Need" (2017), trained from scratch."""

from typing import Any

import torch
from torch import Tensor, nn

from gmcnn.models.layers import mean_over_time
from gmcnn.models.network import Network, within


class Transformer(Network):
    def __init__(self, *, layers: int, heads: int, hidden: int, **shared: Any) -> None:
        super().__init__(features=shared["dimension"], **shared)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(shared["dimension"], heads, hidden, batch_first=True, norm_first=True)
            for _ in range(layers)
        )
        self.norm = nn.LayerNorm(shared["dimension"])

    def represent(self, ids: Tensor, lengths: Tensor) -> Tensor:
        sequence = self.embedding(ids)
        size, channels = sequence.shape[1:]
        rates = 10_000 ** -torch.linspace(0, 1, channels // 2, device=ids.device)
        angles = torch.arange(size, device=ids.device)[:, None] * rates
        sequence = sequence + 0.5 * torch.cat([angles.sin(), angles.cos()], dim=1)
        for layer in self.layers:
            sequence = layer(sequence, src_key_padding_mask=~within(lengths, size))
        return mean_over_time(self.norm(sequence), lengths)
