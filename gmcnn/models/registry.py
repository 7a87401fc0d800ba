"""Every `--arch`, with its default settings."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import torch

from gmcnn.errors import UserError
from gmcnn.models.blstm_2dcnn import Blstm2dCnn
from gmcnn.models.c_lstm import CLstm
from gmcnn.models.ccr_cnn import CcrCnn
from gmcnn.models.char_cnn import CharCnn
from gmcnn.models.dcnn import Dcnn
from gmcnn.models.fasttext import FastText
from gmcnn.models.han import Han
from gmcnn.models.network import Network
from gmcnn.models.rcnn import Rcnn
from gmcnn.models.recurrent import Recurrent
from gmcnn.models.sru import Sru
from gmcnn.models.text_cnn import TextCnn
from gmcnn.models.transformer import Transformer
from gmcnn.models.vdcnn import Vdcnn

_SHARED_SETTINGS: dict[str, Any] = {"dimension": 128, "dropout": 0.5}


@dataclass(frozen=True)
class Architecture:
    network: type[Network]
    settings: dict[str, Any]
    memory: Literal["none", "wide", "pooled"] = "none"
    unit: Literal["word", "character"] = "word"
    uses_vectors: bool = True
    learning_rate: float = 2e-3
    epochs: int = 12
    adversarial: float = 0.0

    def settings_with(self, overrides: Mapping[str, Any]) -> dict[str, Any]:
        settings = _SHARED_SETTINGS | self.settings
        for name, value in overrides.items():
            if name not in settings:
                raise UserError(f"This architecture has no setting {name!r}. It has: {', '.join(settings)}.")
            value = [value] if isinstance(settings[name], list) and isinstance(value, int) else value
            if not _is_like(value, settings[name]):
                raise UserError(
                    f"{value!r} does not suit the setting {name}, whose default is {settings[name]}."
                )
            settings[name] = value
        try:
            with torch.random.fork_rng(devices=[]), torch.no_grad():
                self.network(words=1, labels=2, **settings).eval()(
                    torch.zeros(1, 1).long(), torch.ones(1).long()
                )
        except (ValueError, RuntimeError, AssertionError) as error:
            raise UserError(
                f"These settings do not fit together ({error}). Change --set: {settings}"
            ) from error
        return settings


def _is_like(value: Any, default: Any) -> bool:
    if isinstance(default, list):
        return (
            isinstance(value, list | tuple)
            and bool(value)
            and all(_is_like(item, default[0]) for item in value)
        )
    if isinstance(default, float):
        return type(value) in (int, float) and 0 <= value < 1
    return type(value) is type(default) and (isinstance(value, bool) or value > 0)


def _characters(network: type[Network], settings: dict[str, Any]) -> Architecture:
    return Architecture(
        network, settings, unit="character", uses_vectors=False, learning_rate=1e-3, epochs=20
    )


_GM = {"dimension": 192, "widths": [1, 2, 3], "filters": 128}
_KIM = {"widths": [3, 4, 5], "filters": 100}
_RCNN = {"hidden": 64, "filters": 128}

ARCHITECTURES = {
    "igm-cnn": Architecture(TextCnn, {**_GM, "batch_norm": True}, memory="pooled", adversarial=0.06),
    "gm-cnn": Architecture(TextCnn, {**_GM, "batch_norm": False}, memory="wide", adversarial=0.06),
    "text-cnn": Architecture(TextCnn, {**_KIM, "batch_norm": False}),
    "dcnn": Architecture(Dcnn, {"dimension": 64, "widths": [7, 5], "maps": [4, 8], "top_k": 4}),
    "c-lstm": Architecture(CLstm, {"width": 3, "filters": 150, "hidden": 150, "dropout": 0.3}),
    "rcnn": Architecture(Rcnn, {**_RCNN, "highway": False}),
    "rcnn-highway": Architecture(Rcnn, {**_RCNN, "highway": True}),
    "ccr-cnn": Architecture(CcrCnn, {**_KIM, "concepts": 10_000, "hidden": 64}),
    "lstm": Architecture(Recurrent, {"gru": False, "hidden": 96, "attention": False}),
    "gru": Architecture(Recurrent, {"gru": True, "hidden": 96, "attention": False}),
    "sru": Architecture(Sru, {"layers": 2}),
    "lstm-attention": Architecture(Recurrent, {"gru": False, "hidden": 96, "attention": True}),
    "han": Architecture(Han, {"hidden": 50}),
    "char-cnn": _characters(CharCnn, {"dimension": 64, "filters": 128, "hidden": 256, "dropout": 0.3}),
    "vdcnn": _characters(
        Vdcnn, {"dimension": 16, "filters": 32, "blocks": 1, "top_k": 4, "hidden": 256, "dropout": 0.2}
    ),
    "fasttext": Architecture(
        FastText,
        {"dimension": 16, "ngrams": 2, "buckets": 200_003, "dropout": 0.0},
        uses_vectors=False,
        learning_rate=1e-2,
    ),
    "blstm-2dcnn": Architecture(Blstm2dCnn, {"hidden": 96, "filters": 16, "dropout": 0.3}),
    "transformer": Architecture(Transformer, {"layers": 2, "heads": 4, "hidden": 256}, learning_rate=1e-3),
}


def find_architecture(name: str) -> Architecture:
    if name not in ARCHITECTURES:
        raise UserError(f"There is no architecture called {name!r}. Choose from: {', '.join(ARCHITECTURES)}.")
    return ARCHITECTURES[name]
