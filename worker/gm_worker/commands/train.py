import logging
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from gm_worker.commands import file_options as files
from gm_worker.commands.output import is_terminal, print_json, progress_bar
from gm_worker.commands.scores import print_evaluation
from gmcnn.posts.columns import ReadOptions
from gmcnn.training.settings import TrainSettings, parse_settings

log = logging.getLogger(__name__)


_teaching = partial(files.in_panel, "With a teacher")


@files.with_read_options(labelled=True)
def command(
    options: ReadOptions,
    data: Annotated[list[Path], typer.Argument(help="Labelled posts: CSV, Excel, JSON or Parquet files.")],
    out: Annotated[Path, typer.Option(help="The model folder to write.")],
    start_from: Annotated[
        str | None, typer.Option("--from", help="Correct this model, and move little else.")
    ] = None,
    unlabelled: Annotated[
        list[Path] | None, typer.Option(help="More posts, whose slang is learnt or which a teacher scores.")
    ] = None,
    dev: files.Dev = None,
    task: Annotated[
        str | None, typer.Option(help="The name in each tag. Default: that of --from, or the folder's.")
    ] = None,
    source: Annotated[list[str] | None, typer.Option(help="A credit for the model's card.")] = None,
    seed: files.Seed = 0,
    device: files.Device = "auto",
    teacher: Annotated[str | None, _teaching("A Hugging Face encoder to fine-tune and learn from.")] = None,
    keep_teacher: Annotated[
        bool, _teaching("Keep it in the model, for --second-opinion.", "--keep-teacher")
    ] = False,
    teacher_epochs: Annotated[int | None, _teaching("Default: 4, or 2 from 10,000 posts.", min=1)] = None,
    teacher_folder: Annotated[Path | None, _teaching("Where it is tuned. Default: OUT.teacher.")] = None,
    augment: Annotated[int | None, _teaching("Altered copies of each post.", min=0)] = None,
    arch: Annotated[str, files.research("The architecture; docs/models.md lists them.")] = "igm-cnn",
    network: Annotated[list[str] | None, files.research("A size, such as filters=64.", "--set")] = None,
    vectors: files.Vectors = "auto",
    channels: files.Channels = "tuned",
    concepts: files.Concepts = None,
    chunks: Annotated[int | None, files.research("Default: a third of the features.", min=1)] = None,
    vocabulary_size: Annotated[
        int, files.research("The most words.", min=10, max=1_000_000)
    ] = TrainSettings.vocabulary_size,
    remove_stop_words: Annotated[
        bool, files.research("Drop 'the', 的 and the like.", "--remove-stop-words")
    ] = False,
    epochs: files.Epochs = None,
    refit: files.Refit = True,
) -> None:
    """Train a model on labelled posts, and print its dev scores."""
    from gmcnn.bundle import SHOWN_DIGITS
    from gmcnn.posts.dataset import join_datasets, load_dataset
    from gmcnn.posts.reader import Reader
    from gmcnn.posts.rows import read_texts
    from gmcnn.training.api import train_and_save

    settings = TrainSettings(
        start_from=start_from,
        arch=arch,
        network=parse_settings(network or []),
        vectors=vectors,
        channels=channels,
        concepts=concepts,
        chunks=chunks,
        vocabulary_size=vocabulary_size,
        remove_stop_words=remove_stop_words,
        epochs=epochs,
        refit=refit,
        seed=seed,
        device=device,
        teacher=teacher,
        teacher_epochs=teacher_epochs,
        teacher_folder=teacher_folder,
        keep_teacher=keep_teacher,
        augment=augment,
        task=task or "",
        sources=source or (),
    )
    datasets = (
        join_datasets([load_dataset(path, options) for path in data]),
        load_dataset(dev, options) if dev else None,
    )
    more = [text for path in unlabelled or () for text in read_texts(path, Reader(ReadOptions()))]
    with progress_bar() as progress:
        bundle, evaluation = train_and_save(*datasets, out, settings, unlabelled=more, progress=progress)
    identity = {"model": str(out), "fingerprint": bundle.fingerprint[:SHOWN_DIGITS]}
    if bundle.manifest.dev_scores:
        print_evaluation(evaluation, "Dev scores", identity)
    elif not is_terminal():
        print_json(identity)
    log.info("Wrote %s. Try it: gm-worker predict --model %s TEXT", out, out)
