import logging
from pathlib import Path
from typing import Annotated, Literal

import typer

from gm_worker.commands import file_options as files
from gm_worker.commands.output import is_terminal, print_json, print_table, progress_bar
from gm_worker.commands.paths import check_output
from gmcnn.errors import needs_extra
from gmcnn.posts.columns import ReadOptions
from gmcnn.training.settings import TrainSettings

log = logging.getLogger(__name__)


@files.with_read_options(labelled=True)
def command(
    options: ReadOptions,
    data: files.Data,
    dev: files.Dev = None,
    test: Annotated[
        Path | None, typer.Option(help="Also score on these posts. Choose by the dev scores.")
    ] = None,
    arch: Annotated[Literal["igm-cnn", "gm-cnn"], typer.Option(help="gm-cnn has no batch norm.")] = "igm-cnn",
    out: Annotated[Path, typer.Option(help="The HTML page to write.")] = Path("sweep.html"),
    vectors: files.Vectors = "auto",
    epochs: files.Epochs = None,
    seed: files.Seed = 0,
    device: files.Device = "auto",
) -> None:
    """Score each chunk count, from a handful to no pooling, against MInput's size and sparsity."""
    from gmcnn.posts.dataset import load_dataset

    with needs_extra("torch", "sweep"):
        from gmcnn.comparison.sweep import HEADINGS, sweep, write_sweep_page

    check_output("--out", out, data, dev, test)
    dev_data, test_data = (load_dataset(path, options) if path else None for path in (dev, test))
    settings = TrainSettings(arch=arch, vectors=vectors, epochs=epochs, seed=seed, device=device)
    with progress_bar() as progress:
        steps = sweep(load_dataset(data, options), dev_data, test_data, settings, progress)
    if is_terminal():
        print_table(HEADINGS, [step.cells() for step in steps])
    else:
        for step in steps:
            print_json(step._asdict())
    write_sweep_page(out, data.name, steps)
    log.info("Wrote %s", out)
