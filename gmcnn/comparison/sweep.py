"""Varies the chunk count. The network is trained once, as it does not depend on the pooling."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from gmcnn.errors import UserError
from gmcnn.evaluation.pages import Axis, Point, write_page
from gmcnn.evaluation.scores import hard_labels, summarise
from gmcnn.posts.dataset import Dataset
from gmcnn.training.memory import chunks_for
from gmcnn.training.recipe import Branches, Run, start_run
from gmcnn.training.settings import Progress, TrainSettings

HEADINGS = ("Chunks", "Features a chunk", "Zeros in MInput (%)", "Memory alone, dev F1", "Dev F1", "Test F1")


class Step(NamedTuple):
    chunks: int  # 0 for the network with no memory branch.
    features_per_chunk: float | None
    sparsity: float | None
    memory_macro_f1: float | None
    dev_macro_f1: float
    test: dict[str, float] | None

    def cells(self) -> tuple[str, ...]:
        return (
            f"{self.chunks:,}" if self.chunks else "No memory",
            f"{self.features_per_chunk:,.1f}" if self.features_per_chunk else "",
            _percent(self.sparsity, digits=2),
            _percent(self.memory_macro_f1),
            _percent(self.dev_macro_f1),
            _percent(self.test["macro_f1"] if self.test else None),
        )


def _percent(share: float | None, *, digits: int = 1) -> str:
    return "" if share is None else f"{100 * share:.{digits}f}"


def sweep(
    data: Dataset, dev: Dataset | None, test: Dataset | None, settings: TrainSettings, progress: Progress
) -> list[Step]:
    run = start_run(data, dev, settings, progress=progress)
    if run.architecture.memory == "none":
        raise UserError(f"{settings.arch} has no memory branch to pool. Use --arch igm-cnn or gm-cnn.")
    material = run.material
    alone, train = run.fit_network(material.train, material.dev)
    fitter = run.memory_fitter(train)
    wide = run.add_wide_memory(alone, fitter)
    assert wide.memory is not None
    features = len(wide.memory.keys)
    default = chunks_for(features, None)
    counts = sorted({*(4**power for power in range(1, 12) if 4**power < 0.7 * default), default, features})
    steps = [Step(0, None, None, None, *_scores(run, alone, test))]
    for done, count in enumerate(counts):
        progress(f"Pooling into {count:,} chunks", done / len(counts))
        memory = wide.memory if count == features else fitter.pool(wide.memory, count)
        inputs = memory.pooled_input(material.dev.encoded)
        logits = inputs @ memory.weight + wide.memory_bias
        predicted = logits > 0 if material.multi_label else hard_labels(logits)
        steps.append(
            Step(
                count,
                features / count,
                float(1 - inputs.nnz / np.prod(inputs.shape)),
                summarise(material.dev.targets > 0, predicted)["macro_f1"],
                *_scores(run, wide._replace(memory=memory), test),
            )
        )
    return steps


def _scores(run: Run, branches: Branches, test: Dataset | None) -> tuple[float, dict[str, float] | None]:
    mix = run.mix(branches)
    on_test = run.evaluate(branches, mix, test).summary() if test else None
    return run.evaluate(branches, mix).summary()["macro_f1"], on_test


def write_sweep_page(path: Path, name: str, steps: list[Step]) -> None:
    scores = Axis.around("Dev macro-F1", [100 * step.dev_macro_f1 for step in steps])
    by_size = [Point(step.chunks, 100 * step.dev_macro_f1) for step in steps if step.chunks]
    by_density = [
        Point(100 * max(1 - step.sparsity, 1e-6), 100 * step.dev_macro_f1, f"{step.chunks:,}")
        for step in steps
        if step.sparsity is not None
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
