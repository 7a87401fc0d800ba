"""The embedding layer as it is trained. Afterwards it is baked into a plain table."""

import numpy as np
import torch
from torch import Tensor, nn

from gmcnn.training.settings import Channels

_VECTOR_DROPOUT = 0.15
_CORRECTION_PACE = 0.4  # Beside pretrained vectors, a word's own correction overfits unless it learns slowly.


class TunedEmbedding(nn.Module):
    """A word's row is its pretrained vector through a learnt projection, plus a correction of its own.

    The projection is shared, so words that training never sees move along with those that it does.
    Given `plains`, a negated twin's row is its plain word's through a second projection, plus a correction.
    Kim's "static" variant learns nothing here; "multichannel" has a static half and a tuned half.
    """

    pretrained: Tensor
    static: Tensor
    slots: Tensor
    plains: Tensor | None

    def __init__(
        self,
        vectors: np.ndarray | None,
        *,
        seen: np.ndarray,
        dimension: int,
        channels: Channels = "tuned",
        plains: np.ndarray | None = None,
    ) -> None:
        """The first columns of `vectors` matter most. `seen` marks the words that occur in training."""
        super().__init__()
        tuned = {"tuned": dimension, "static": 0, "multichannel": dimension // 2}[channels]
        pretrained = torch.zeros(len(seen), 1) if vectors is None else torch.from_numpy(vectors)
        start = torch.eye(pretrained.shape[1], dimension)
        self.register_buffer("pretrained", pretrained, persistent=False)
        self.register_buffer("static", pretrained @ start[:, : dimension - tuned], persistent=False)
        self.projection = nn.Parameter(start[:, :tuned].clone())
        self.register_buffer("plains", None if plains is None else torch.from_numpy(plains), persistent=False)
        self.negation = nn.Parameter(torch.zeros(0 if plains is None else tuned, tuned))
        self.dropout = nn.Dropout(_VECTOR_DROPOUT)
        # Words that are never seen share row 0, which stays zero; the optimiser has less to visit.
        self.register_buffer("slots", torch.from_numpy(np.cumsum(seen) * seen), persistent=False)
        self.corrections = nn.Embedding(int(seen.sum()) + 1, max(tuned, 1), padding_idx=0)
        self.pace = 1.0 if vectors is None else _CORRECTION_PACE
        with torch.no_grad():
            self.corrections.weight *= 0.1 if vectors is None else 0

    def forward(self, ids: Tensor) -> Tensor:
        words, positions = ids.unique(return_inverse=True)
        return nn.functional.embedding(positions, self._rows(words))

    def _rows(self, words: Tensor) -> Tensor:
        plains = words if self.plains is None else self.plains[words]
        rows = self.dropout(self.pretrained[plains]) @ self.projection + self._correction(plains)
        if self.plains is not None:
            rows = rows + (words != plains)[:, None] * (rows @ self.negation + self._correction(words))
        return torch.cat([self.static[plains], rows], dim=1)

    def _correction(self, words: Tensor) -> Tensor:
        return self.pace * self.corrections(self.slots[words])

    @torch.no_grad()
    def bake(self) -> nn.Embedding:
        self.eval()
        return nn.Embedding.from_pretrained(
            self._rows(torch.arange(len(self.slots), device=self.slots.device))
        )
