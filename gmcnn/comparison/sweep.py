"""Varies the chunk count. The network is trained once, as it does not depend on the pooling."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from gmcnn.data.dataset import Dataset
from gmcnn.errors import UserError
from gmcnn.evaluation.pages import Axis, Point, write_page
from gmcnn.evaluation.scores import summarise
from gmcnn.training.distillation import hard_labels
from gmcnn.training.memory import chunks_for
from gmcnn.training.recipe import Run
from gmcnn.training.settings import Progress, TrainSettings

HEADINGS = ("Chunks", "Features a chunk", "Zeros in MInput (%)", "Memory alone, dev F1", "Dev F1", "Test F1")


class Step(NamedTuple):
    chunks: int
    features_per_chunk: float
    sparsity: float
    memory_macro_f1: float
    dev_macro_f1: float
    test: dict[str, float] | None

    def cells(self) -> tuple[str, ...]:
        scores = [self.memory_macro_f1, self.dev_macro_f1, self.test and self.test["macro_f1"]]
        sizes = (f"{self.chunks:,}", f"{self.features_per_chunk:,.1f}", f"{100 * self.sparsity:.2f}")
        return (*sizes, *(f"{100 * score:.1f}" if isinstance(score, float) else "" for score in scores))


def sweep(
    data: Dataset, dev: Dataset | None, test: Dataset | None, settings: TrainSettings, progress: Progress
) -> list[Step]:
    run = Run(data, dev, settings, progress=progress)
    if run.architecture.memory == "none":
        raise UserError(f"{settings.arch} has no memory branch to pool. Use --arch igm-cnn or gm-cnn.")
    fitter = run.memory_fitter(run.train)
    wide = run.add_wide_memory(run.fit_network(run.train, run.dev), fitter)
    assert wide.memory is not None
    features = len(wide.memory.keys)
    default = chunks_for(features, None)
    counts = sorted({*(4**power for power in range(1, 12) if 4**power < 0.7 * default), default, features})
    steps = []
    for done, count in enumerate(counts):
        progress(f"Pooling into {count:,} chunks", done / len(counts))
        memory = wide.memory if count == features else fitter.pool(wide.memory, count)
        branches = wide._replace(memory=memory)
        mix = run.mix(branches)
        inputs = memory.pooled_input(run.dev.encoded)
        alone = inputs @ memory.weight + wide.memory_bias
        predicted = alone > 0 if run.multi_label else hard_labels(alone, multi_label=False)
        steps.append(
            Step(
                count,
                features / count,
                float(1 - inputs.nnz / np.prod(inputs.shape)),
                summarise(run.dev.targets > 0, predicted)["macro_f1"],
                run.evaluate(branches, mix).summary()["macro_f1"],
                run.evaluate(branches, mix, test).summary() if test else None,
            )
        )
    return steps


def write_sweep_page(path: Path, name: str, steps: list[Step]) -> None:
    scores = Axis.around("Dev macro-F1", [100 * step.dev_macro_f1 for step in steps])
    by_size = [Point(step.chunks, 100 * step.dev_macro_f1) for step in steps]
    by_density = [
        Point(100 * max(1 - step.sparsity, 1e-6), 100 * step.dev_macro_f1, f"{step.chunks:,}")
        for step in steps
    ]
    charts = [
        (heading, (Axis.around(title, [point.x for point in points], is_logarithmic=True), scores), points)
        for heading, title, points in (
            ("Score against MInput's size", "Chunks", by_size),
            ("Score against MInput's sparsity", "Chunks that are not zero (%)", by_density),
        )
    ]
    method = (
        "One network with the memory branch pooled into each number of chunks. The last row does not pool."
    )
    rows = [step.cells() for step in steps]
    write_page(
        path,
        "table.html",
        title=f"Chunk counts on {name}",
        method=method,
        headings=HEADINGS,
        rows=rows,
        charts=charts,
        joined=True,
    )
