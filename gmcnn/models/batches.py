"""Ragged ids as padded tensors, in batches of similar length."""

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


@torch.no_grad()
def predict_logits(network: Network, encoded: Encoded) -> np.ndarray:
    network.eval()
    lengths = np.diff(encoded.offsets)
    waiting = np.argsort(-lengths, kind="stable")
    logits = np.empty((len(lengths), network.output.out_features), np.float32)
    while len(waiting):
        rows, waiting = np.split(waiting, [_POSITIONS_PER_BATCH // max(lengths[waiting[0]], 16) + 1])
        logits[rows] = network(*pad(encoded, rows, network.output.weight.device)).float().cpu().numpy()
    return logits
