"""Ragged ids as padded tensors, in batches of similar length."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from gmcnn.models.network import Network
from gmcnn.text.encoder import EDGE, Encoded

_POSITIONS_PER_BATCH = 8192


def pad(encoded: Encoded, rows: np.ndarray, device: torch.device) -> tuple[Tensor, Tensor]:
    """Ids and lengths. A post with no ids counts as one EDGE."""
    batch = encoded.select(rows)
    lengths = np.diff(batch.offsets)
    ids = np.full((len(rows), lengths.max(initial=1)), EDGE, np.int64)
    ids[np.arange(ids.shape[1]) < lengths[:, None]] = batch.ids
    return torch.from_numpy(ids).to(device), torch.from_numpy(lengths.clip(min=1)).to(device)


def join(parts: Sequence[Encoded]) -> Encoded:
    ids, offsets, known_words = zip(*parts, strict=True)
    lengths = np.concatenate([[0], *map(np.diff, offsets)])
    return Encoded(np.concatenate(ids), lengths.cumsum(), np.concatenate(known_words))


def predict_logits(network: Network, encoded: Encoded) -> np.ndarray:
    return _predict(network, network, network.output.out_features, encoded)


def predict_features(network: Network, encoded: Encoded) -> np.ndarray:
    """What the output layer reads."""
    return _predict(network, network.represent, network.output.in_features, encoded)


@torch.no_grad()
def _predict(
    network: Network, step: Callable[[Tensor, Tensor], Tensor], size: int, encoded: Encoded
) -> np.ndarray:
    network.eval()
    lengths = np.diff(encoded.offsets)
    waiting = np.argsort(-lengths, kind="stable")
    results = np.empty((len(lengths), size), np.float32)
    while len(waiting):
        rows, waiting = np.split(waiting, [_POSITIONS_PER_BATCH // max(lengths[waiting[0]], 16) + 1])
        results[rows] = step(*pad(encoded, rows, network.output.weight.device)).float().cpu().numpy()
    return results
