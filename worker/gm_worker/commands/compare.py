import logging
from pathlib import Path
from typing import Annotated

import typer

from gm_worker.commands import file_options as files
from gm_worker.commands.output import is_terminal, print_json, print_table, progress_bar
from gmcnn.errors import needs_extra
from gmcnn.posts.columns import ReadOptions
from gmcnn.training.settings import TrainSettings

log = logging.getLogger(__name__)

_USUAL = ("igm-cnn", "gm-cnn", "text-cnn", "svm", "naive-bayes")
_TEST_SHARE = 0.2


@files.with_read_options(labelled=True)
def command(
    options: ReadOptions,
    data: files.Data,
    arch: Annotated[
        list[str] | None,
        typer.Option(
            help="An architecture or baseline, as lstm, igm-cnn:filters=64 or svm:bow; "
            "repeat for several, or give all.",
            show_default=" ".join(_USUAL),
        ),
    ] = None,
    dev: files.Dev = None,
    test: Annotated[
        Path | None, typer.Option(help="Labelled posts to score on. Default: a fifth of DATA.")
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, help="Runs of each model.")] = 3,
    out: Annotated[
        Path, typer.Option(help="A folder for the page and each finished run; run again to resume.")
    ] = Path("comparison"),
    vectors: files.Vectors = "auto",
    concepts: files.Concepts = None,
    epochs: files.Epochs = None,
    refit: files.Refit = True,
    device: files.Device = "auto",
) -> None:
    """Compare models and classical baselines, trained on the same splits, by score, speed and size."""
    from gmcnn.posts.dataset import load_dataset

    with needs_extra("compare", "compare"):
        from gmcnn.comparison.baselines import BASELINES
        from gmcnn.comparison.compare import HEADINGS, Comparison
        from gmcnn.models.registry import ARCHITECTURES

    dataset = load_dataset(data, options)
    train, held_out = (
        (dataset, load_dataset(test, options)) if test else dataset.split(_TEST_SHARE, seed=0, most=10_000)
    )
    entries = [name for entry in arch or _USUAL for name in ([entry] if ":" in entry else entry.split(","))]
    if entries == ["all"]:
        entries = [name for name in (*ARCHITECTURES, *BASELINES) if concepts or name != "ccr-cnn"]
    settings = TrainSettings(vectors=vectors, concepts=concepts, epochs=epochs, refit=refit, device=device)
    comparison = Comparison(train, load_dataset(dev, options) if dev else None, held_out, settings, out)
    with progress_bar() as progress:
        standings = comparison.run(entries, seeds, progress)
    if is_terminal():
        print_table(HEADINGS, [standing.cells() for standing in standings])
    else:
        for standing in standings:
            means = {
                name: standing.mean(name)
                for name in (
                    "accuracy",
                    "macro_f1",
                    "macro_recall",
                    "training_s",
                    "posts_per_s",
                    "size_bytes",
                )
            }
            print_json(
                {"model": standing.entry, **means, "macro_f1_spread": standing.spread, "runs": standing.runs}
            )
    log.info("Wrote %s", comparison.write_page(standings))
