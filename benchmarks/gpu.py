"""On a GPU: checks the Triton engine against the CPU's, then times it and the whole worker."""

import argparse
import multiprocessing
import random
import time
from collections.abc import Callable

import numpy as np
import torch

from benchmarks.corpus import flat_message
from benchmarks.measuring import print_table
from gm_worker.rehearsal import rehearse
from gm_worker.settings import ModelSettings
from gm_worker.tagging import Tagger
from gmcnn.bundle import Bundle
from gmcnn.classifier import Classifier
from gmcnn.engines.choice import Engine
from gmcnn.text.encoder import Encoded
from gmcnn.text.packing import pack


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


def worker_rate(model: str, device: str) -> float:
    messages = [
        flat_message(number, text)
        for number, text in enumerate(sample_posts(Bundle.load(model).words, 50_000))
    ]
    return (
        len(messages)
        / rehearse(messages, Tagger(ModelSettings(model=[model], device=device)), {}).stopwatch.wall_s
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
    compiled._network.forward = torch.compile(compiled._network.forward, dynamic=True)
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
    rates = []
    for device in (options.device, "cpu"):
        with multiprocessing.get_context("spawn").Pool(options.processes) as pool:
            rates.append(
                (device, sum(pool.starmap(worker_rate, [(options.model, device)] * options.processes, 1)))
            )
    print_table(
        (f"{options.processes} workers, each on its own mock broker", "Sum of their posts a second"), rates
    )


if __name__ == "__main__":
    main()
