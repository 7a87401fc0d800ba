"""On a GPU: checks the Triton engine against the CPU's, then times it and the whole worker."""

import argparse
import multiprocessing
import random
import time
from collections.abc import Callable, Sequence
from itertools import starmap
from typing import Any

import numpy as np
import torch

from benchmarks.corpus import flat_message
from benchmarks.measuring import print_table
from gm_worker.commands.rehearsal import rehearse
from gm_worker.settings.models import ModelSettings
from gm_worker.tagging.tagger import Tagged, Tagger
from gmcnn.bundle import Bundle
from gmcnn.classifier import Classifier
from gmcnn.engines.choice import Engine
from gmcnn.text.encoder import Encoded
from gmcnn.text.packing import pack

_POSTS_PER_WORKER = 50_000  # About all that a mock broker keeps.


def sample_posts(words: list[str], count: int) -> list[str]:
    """31 words each, drawn by Zipf's law from the model's own."""
    chance, weights = random.Random(0), np.cumsum(1 / np.arange(1, len(words) - 2)).tolist()
    return [" ".join(chance.choices(words[3:], cum_weights=weights, k=31)) for _ in range(count)]


def posts_per_second(engine: Engine, batch: Encoded, seconds: float = 3) -> float:
    """From ids in host memory to logits in host memory, with one batch in flight, as in the worker."""
    for _ in range(3):
        engine.submit(batch)()
    pending: Callable[[], object] = tuple
    started, rounds = time.perf_counter(), 0
    while time.perf_counter() - started < seconds:
        following = engine.submit(batch)
        pending()
        pending, rounds = following, rounds + 1
    pending()
    return rounds * len(batch.known_words) / (time.perf_counter() - started)


class TaggerInStep(Tagger):
    """Holds its first batch until every process has one, so that their times overlap."""

    def __init__(self, settings: ModelSettings, barrier: Any) -> None:
        super().__init__(settings)
        self._barrier = barrier
        self.waited_s: float | None = None

    def submit(self, texts: Sequence[str], **hints: Any) -> Callable[[], Tagged]:
        if self.waited_s is None:
            started = time.perf_counter()
            self._barrier.wait(120)
            self.waited_s = time.perf_counter() - started
        return super().submit(texts, **hints)


def worker_seconds(model: str, device: str, barrier: Any) -> float:
    texts = sample_posts(Bundle.load(model).words, _POSTS_PER_WORKER)
    tagger = TaggerInStep(ModelSettings(model=[model], device=device), barrier)
    return (
        rehearse(list(starmap(flat_message, enumerate(texts))), tagger, {}).stopwatch.wall_s - tagger.waited_s
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="weibo-emotion")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--processes", type=int, default=4)
    options = parser.parse_args()
    bundle = Bundle.load(options.model)
    cpu, served = Classifier(bundle), Classifier(bundle, device=options.device)
    eager, compiled = (Classifier(bundle, device=options.device, compiled=False).engine for _ in range(2))
    compiled.network.forward = torch.compile(compiled.network.forward, dynamic=True)
    rows = []
    for size in (2000, 65_536):
        batch = cpu.encoder.encode(pack(sample_posts(bundle.words, size)))
        np.testing.assert_allclose(served.engine.submit(batch)(), cpu.engine.submit(batch)(), atol=1e-3)
        rows.append(
            (
                size,
                *(posts_per_second(engine, batch) for engine in (served.engine, eager, compiled, cpu.engine)),
            )
        )
    print_table(("Batch", served.engine.name, "torch, eager", "torch.compile", "compiled CPU"), rows)
    rates, count, spawning = [], options.processes, multiprocessing.get_context("spawn")
    for device in (options.device, "cpu"):
        with spawning.Manager() as manager, spawning.Pool(count) as pool:
            seconds = pool.starmap(
                worker_seconds, [(options.model, device, manager.Barrier(count))] * count, 1
            )
        rates.append((device, count * _POSTS_PER_WORKER / max(seconds)))
    print_table((f"{count} workers at once, each on its own mock broker", "Posts a second"), rates)


if __name__ == "__main__":
    main()
