"""Picks the engine for a model."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from gmcnn.bundle import Bundle
from gmcnn.engines.cpu import CpuEngine
from gmcnn.engines.devices import open_on_device
from gmcnn.engines.tables import COMPILED_ARCHITECTURES
from gmcnn.errors import needs_extra
from gmcnn.text.encoder import RESERVED_WORDS, Encoded

# Each kernel works in steps of 16 to 64 words, so these end before, on and after a step.
_TRIAL_LENGTHS = (1, 2, 3, 15, 16, 17, 31, 32, 33, 64, 65, 300) * 4
_COMPILED_TOLERANCE, HALF_PRECISION_TOLERANCE = 0.001, 0.05  # Of the largest logit.


class Engine(Protocol):
    name: str

    def submit(self, encoded: Encoded) -> Callable[[], np.ndarray]:
        """Starts on a batch. The function returned waits for its logits, [post, label].

        The row of a post with no ids is meaningless.
        """


def choose_engine(bundle: Bundle, device: str, *, compiled: bool = True) -> tuple[str, Engine]:
    """The device that `device` stands for, and an engine on it that scores as the CPU does."""
    compiled &= bundle.manifest.scoring.architecture in COMPILED_ARCHITECTURES

    def open_on(chosen: str) -> Engine:
        engine = load_engine(bundle, chosen, compiled=compiled)
        if chosen != "cpu":
            posts, reference = _trial_posts(len(bundle.words)), load_engine(bundle, "cpu", compiled=compiled)
            tolerance = _COMPILED_TOLERANCE if compiled else HALF_PRECISION_TOLERANCE
            check_agreement(engine.submit(posts)(), reference.submit(posts)(), tolerance)
        return engine

    return open_on_device(device, open_on)


def submit_together(engines: Sequence[Engine], encoded: Encoded) -> list[Callable[[], np.ndarray]]:
    """As each engine's `submit`."""
    compiled = [engine for engine in engines if isinstance(engine, CpuEngine)]
    if len(compiled) == len(engines) and len({engine.family for engine in compiled}) == 1:
        return compiled[0].submit_with(compiled[1:], encoded)
    return [engine.submit(encoded) for engine in engines]


def check_agreement(logits: np.ndarray, expected: np.ndarray, tolerance: float) -> None:
    gap = np.abs(logits - expected).max()
    if not gap <= tolerance * max(np.abs(expected).max(), 1):  # Written so that NaN fails.
        raise ArithmeticError(f"its logits for the warm-up posts differ from the CPU's by up to {gap:.3g}")


def _trial_posts(word_count: int) -> Encoded:
    """Mostly the commonest words, so that some pairs are ones that the model knows."""
    lengths, first = np.array(_TRIAL_LENGTHS, np.int32), len(RESERVED_WORDS)
    ranks = (word_count - first) ** np.random.default_rng(0).random(lengths.sum())
    return Encoded(ranks.astype(np.int32) + first - 1, np.append(0, lengths.cumsum()), lengths)


def load_engine(bundle: Bundle, device: str, *, compiled: bool = True) -> Engine:
    architecture = bundle.manifest.scoring.architecture
    compiled &= architecture in COMPILED_ARCHITECTURES
    if compiled and device == "cpu":
        return CpuEngine(bundle)
    with needs_extra("torch", f"Serving {architecture} on {device}"):
        if compiled:
            from gmcnn.engines.gpu import GpuEngine

            return GpuEngine(bundle, device)
        from gmcnn.engines.plain import TorchEngine

        return TorchEngine(bundle, device)
