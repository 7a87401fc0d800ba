"""Lei, Zhang, Wang, Dai and Artzi, "Simple Recurrent Units for Highly Parallelizable Recurrence" (2018)."""

from typing import Any

import torch
from torch import Tensor, nn

from gmcnn.models.layers import max_over_time
from gmcnn.models.network import Network


class SruLayer(nn.Module):
    """All matrix products are taken ahead of the recurrence, which is elementwise."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.products = nn.Linear(channels, 3 * channels)
        self.forget_peephole, self.reset_peephole = (nn.Parameter(torch.zeros(channels)) for _ in range(2))

    def forward(self, sequence: Tensor) -> Tensor:
        candidates, forgets, resets = self.products(sequence).float().chunk(3, dim=2)
        states = [torch.zeros_like(candidates[:, 0])]
        for candidate, forget in zip(candidates.unbind(1), forgets.unbind(1), strict=True):
            states.append(
                torch.lerp(candidate, states[-1], (forget + self.forget_peephole * states[-1]).sigmoid())
            )
        cells = torch.stack(states, dim=1)
        return torch.lerp(
            sequence.float(), cells[:, 1:], (resets + self.reset_peephole * cells[:, :-1]).sigmoid()
        )


class Sru(Network):
    def __init__(self, *, layers: int, **shared: Any) -> None:
        super().__init__(features=shared["dimension"], **shared)
        self.layers = nn.Sequential(*(SruLayer(shared["dimension"]) for _ in range(layers)))

    def represent(self, ids: Tensor, lengths: Tensor) -> Tensor:
        return max_over_time(self.layers(self.embedding(ids)), lengths)
