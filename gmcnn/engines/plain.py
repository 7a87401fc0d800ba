"""The plain torch engine: any architecture on any device, and the reference for the compiled ones."""

from collections.abc import Callable

import numpy as np
import torch

from gmcnn.bundle import Bundle
from gmcnn.engines.splitting import submit_in_halves_if_needed
from gmcnn.models.batches import predict_logits
from gmcnn.models.memory import Memory
from gmcnn.models.registry import find_architecture
from gmcnn.text.encoder import Encoded
from gmcnn.text.features import word_rows


class TorchEngine:
    name = "torch"

    def __init__(self, bundle: Bundle, device: str) -> None:
        scoring = bundle.manifest.scoring
        self._bundle = bundle
        self._half = device != "cpu"
        network = find_architecture(scoring.architecture).network(**scoring.network)
        network.load_state_dict(
            {name: torch.tensor(bundle.tensor(f"network.{name}")) for name in network.state_dict()}
        )
        self.network = network.to(device)
        self._memory = None
        if "memory.keys" in bundle.tensors:
            parts = (bundle.tensor(f"memory.{name}") for name in ("keys", "values", "weight"))
            self._memory = Memory(word_rows(bundle.words), *parts)

    def submit(self, encoded: Encoded) -> Callable[[], np.ndarray]:
        return submit_in_halves_if_needed(self._score, encoded)

    def _score(self, encoded: Encoded) -> Callable[[], np.ndarray]:
        tensor = self._bundle.tensor
        with torch.autocast("cuda", torch.float16, enabled=self._half):
            logits = predict_logits(self.network, encoded) * tensor("mix.network") + tensor("mix.bias")
        if self._memory:
            logits += self._memory.logits(encoded) * tensor("mix.memory")
        return lambda: logits
