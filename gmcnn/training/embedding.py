"""The embedding layer as it is trained. Afterwards it is baked into a plain table."""

from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
import os
X=lambda k,d: float(os.environ.get(k,d))

Channels = Literal["tuned", "static", "multichannel"]

_PRINCIPAL_AXES = int(X("AXES",512))


class TunedEmbedding(nn.Module):
    """A word's row is its pretrained vector through a learnt projection, plus a correction of its own.

    The projection is shared, so words that training never sees move along with those that it does.
    Kim's "static" variant learns nothing here; "multichannel" has a static half and a tuned half.
    """

    pretrained: Tensor
    static: Tensor

    def __init__(self, vectors: np.ndarray | None, *, seen: np.ndarray, dimension: int, channels: Channels) -> None:
        """`seen` marks the words that occur in training."""
        super().__init__()
        tuned = {"tuned": dimension, "static": 0, "multichannel": dimension // 2}[channels]
        pretrained = torch.zeros(len(seen), 1) if vectors is None else _principal_components(vectors)
        start = torch.eye(pretrained.shape[1], dimension)
        self.register_buffer("pretrained", pretrained)
        self.register_buffer("static", pretrained @ start[:, : dimension - tuned])
        self.projection = nn.Parameter(start[:, :tuned].clone())
        # Words that are never seen share row 0, which stays zero; the optimiser has less to visit.
        self.register_buffer("slots", torch.from_numpy(np.cumsum(seen) * seen))
        self.corrections = nn.Embedding(int(seen.sum()) + 1, tuned, padding_idx=0)
        with torch.no_grad():
            self.corrections.weight *= 0.1 if vectors is None else 0
        self.noise = nn.Dropout(X("PDROP",0.0))
        self.out = nn.Dropout(X("EDROP",0.0))

    def forward(self, ids: Tensor) -> Tensor:
        words, positions = ids.unique(return_inverse=True)
        return nn.functional.embedding(positions, self.out(self._rows(words)))

    def _rows(self, words: Tensor) -> Tensor:
        tuned = self.noise(self.pretrained[words]) @ self.projection + X("CORR",1)*self.corrections(self.get_buffer("slots")[words])
        return torch.cat([self.static[words], tuned], dim=1)

    @torch.no_grad()
    def bake(self) -> nn.Embedding:
        self.eval()
        return nn.Embedding.from_pretrained(self._rows(torch.arange(len(self.static), device=self.static.device)))


def _principal_components(vectors: np.ndarray) -> Tensor:
    """Unit-length vectors, centred, turned to their principal axes, and scaled to suit a new network."""
    table = nn.functional.normalize(torch.from_numpy(vectors))
    present = table.any(dim=1, keepdim=True)
    table = (table - table.sum(0) / present.sum()) * present
    axes = torch.linalg.eigh(table.T @ table).eigenvectors.flip(1)[:, :_PRINCIPAL_AXES]
    table = table @ axes
    return table / table[present[:, 0]].square().mean().sqrt().clamp(min=1e-6) * X("SCALE",0.25)
