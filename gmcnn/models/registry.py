"""Every `--arch`, with its default settings."""

from dataclasses import dataclass, field
from typing import Any, Literal

from gmcnn.errors import UserError
from gmcnn.models.network import Network
from gmcnn.models.text_cnn import TextCnn


@dataclass(frozen=True)
class Architecture:
    network: type[Network]
    settings: dict[str, Any] = field(default_factory=dict)
    memory: Literal["none", "wide", "pooled"] = "none"
    unit: Literal["word", "character"] = "word"
    learning_rate: float = 2e-3
    epochs: int = 12
    adversarial: float = 0.0


SHARED_SETTINGS = {"dimension": 128, "dropout": 0.5}

_CNN = {"widths": [1, 2, 3], "filters": 128}

ARCHITECTURES = {
    "igm-cnn": Architecture(TextCnn, {**_CNN, "batch_norm": True}, memory="pooled"),
    "gm-cnn": Architecture(TextCnn, {**_CNN, "batch_norm": False}, memory="wide"),
    "text-cnn": Architecture(TextCnn, {"widths": [3, 4, 5], "filters": 100, "batch_norm": False}),
}


def find_architecture(name: str) -> Architecture:
    if name not in ARCHITECTURES:
        raise UserError(f"There is no architecture called {name!r}. Choose from: {', '.join(ARCHITECTURES)}.")
    return ARCHITECTURES[name]
