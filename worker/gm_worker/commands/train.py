import logging
from pathlib import Path
from typing import Annotated

import typer

from gm_worker.commands import file_options as files
from gm_worker.commands.evaluate import print_evaluation
from gm_worker.commands.output import progress_bar
from gmcnn.posts.columns import ReadOptions
from gmcnn.training.settings import TrainSettings, parse_settings

log = logging.getLogger(__name__)


def _teaching(description: str, least: int | None = None) -> typer.models.OptionInfo:
    return typer.Option(help=description, min=least, rich_help_panel="Distillation")


@files.with_read_options(labelled=True)
def command(
    options: ReadOptions,
    data: files.Data,
    out: Annotated[Path, typer.Option(help="The model folder to write.")],
    dev: files.Dev = None,
    task: Annotated[str | None, typer.Option(help="The name in each tag. Default: the folder's.")] = None,
    arch: Annotated[str, typer.Option(help="The architecture; docs/models.md lists them.")] = "igm-cnn",
    network: Annotated[
        list[str] | None, typer.Option("--set", help="A setting of the architecture, such as filters=64.")
    ] = None,
    vectors: files.Vectors = "auto",
    channels: files.Channels = "tuned",
    concepts: files.Concepts = None,
    chunks: Annotated[
        int | None, typer.Option(min=1, help="IGM-CNN's chunks. Default: a third of its features.")
    ] = None,
    vocabulary_size: Annotated[
        int, typer.Option(min=10, max=1_000_000, help="The most words.")
    ] = TrainSettings.vocabulary_size,
    remove_stop_words: Annotated[
        bool, typer.Option("--remove-stop-words", help="Drop words such as 'the' and 的; never a negation.")
    ] = False,
    epochs: files.Epochs = None,
    refit: files.Refit = True,
    seed: files.Seed = 0,
    device: files.Device = "auto",
    source: Annotated[
        list[str] | None, typer.Option(help="A credit for the data, for the model's card.")
    ] = None,
    teacher: Annotated[str | None, _teaching("A Hugging Face encoder to fine-tune and learn from.")] = None,
    unlabelled: Annotated[
        list[Path] | None,
        typer.Option(help="More posts, or raw messages: their words are learnt, or a teacher scores them."),
    ] = None,
    keep_teacher: Annotated[
        bool,
        typer.Option(
            "--keep-teacher",
            help="Keep it in the model, for --second-opinion.",
            rich_help_panel="Distillation",
        ),
    ] = False,
    teacher_epochs: Annotated[int | None, _teaching("Default: 4, or 2 from 10,000 posts.", 1)] = None,
    teacher_folder: Annotated[
        Path | None, _teaching("Where the teacher is tuned, to resume. Default: OUT.teacher.")
    ] = None,
    augment: Annotated[
        int | None, _teaching("Altered copies of each post. Default: about 20,000 in all.", 0)
    ] = None,
) -> None:
    """Train a model on labelled posts, and print its dev scores."""
    from gmcnn.bundle import SHOWN_DIGITS
    from gmcnn.posts.dataset import load_dataset
    from gmcnn.posts.reader import Reader
    from gmcnn.posts.rows import read_texts
    from gmcnn.training.api import train_and_save

    settings = TrainSettings(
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
        task=task or out.resolve().name,
        sources=source or (),
    )
    datasets = (load_dataset(data, options), load_dataset(dev, options) if dev else None)
    more = [text for path in unlabelled or () for text in read_texts(path, Reader(ReadOptions()))]
    with progress_bar() as progress:
        bundle, evaluation = train_and_save(*datasets, out, settings, unlabelled=more, progress=progress)
    identity = {"model": str(out), "fingerprint": bundle.fingerprint[:SHOWN_DIGITS]}
    print_evaluation(evaluation, "Dev scores", identity)
    log.info("Wrote %s. Try it: gm-worker predict --model %s TEXT", out, out)
