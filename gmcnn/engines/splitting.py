"""What both torch engines do when a GPU runs out of memory."""

from collections.abc import Callable

import numpy as np
import torch

from gmcnn.text.encoder import Encoded

Submit = Callable[[Encoded], Callable[[], np.ndarray]]


def submit_in_halves_if_needed(submit: Submit, encoded: Encoded) -> Callable[[], np.ndarray]:
    """Halves a batch until it fits. Only a single post that does not fit is an error."""
    count = len(encoded.known_words)
    try:
        return submit(encoded)
    except torch.OutOfMemoryError:
        if count <= 1:
            raise
    # Outside the handler, so that the traceback no longer holds the failed attempt's tensors.
    halves = np.array_split(np.arange(count), 2)
    logits = np.concatenate([submit_in_halves_if_needed(submit, encoded.select(rows))() for rows in halves])
    return lambda: logits
