"""`gmcnn.train`, and the checks and saving that it shares with the command."""

import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from gmcnn.bundle import Bundle, check_destination
from gmcnn.classifier import Classifier
from gmcnn.errors import UserError, needs_extra
from gmcnn.evaluation.checks import cheap_findings
from gmcnn.evaluation.scores import Evaluation
from gmcnn.posts.columns import ReadOptions
from gmcnn.posts.dataset import Dataset, dataset_of_pairs, load_dataset
from gmcnn.training.settings import Progress, TrainSettings, no_progress

log = logging.getLogger(__name__)

Labelled = str | os.PathLike[str] | Iterable[tuple[str, Any]]


def train(
    data: Labelled,
    out: str | Path,
    *,
    dev: Labelled | None = None,
    unlabelled: Sequence[str] = (),
    **settings: Any,
) -> Classifier:
    """Trains a model, saves it in the folder `out`, and returns it.

    `data` and `dev` are files, or pairs of a text and its label or list of labels. `settings` are the
    fields of TrainSettings, such as `arch`, `seed` and `start_from`, and the command's options for files.
    """
    options = _take_read_options(settings)
    chosen = TrainSettings(**settings)
    bundle, _ = train_and_save(
        _dataset(data, "data", options),
        None if dev is None else _dataset(dev, "dev", options),
        Path(out),
        chosen,
        unlabelled=unlabelled,
    )
    return Classifier(bundle)


def train_and_save(
    data: Dataset,
    dev: Dataset | None,
    out: Path,
    settings: TrainSettings,
    *,
    unlabelled: Sequence[str] = (),
    progress: Progress = no_progress,
) -> tuple[Bundle, Evaluation]:
    check_destination(out)
    if settings.start_from:
        trained = _correct(data, dev, settings, unlabelled, progress)
        trained[0].save(out)
        return trained
    settings = replace(settings, task=settings.task or out.resolve().name)
    if dev:
        dev.truth(data.label_names)  # Fails now, not after the slow part, on a label that training lacks.
    for finding in cheap_findings(data, [dev] if dev else []):
        log.warning("%s", finding.message)
    with needs_extra("torch", "Training"):
        from gmcnn.training.recipe import idle_options, train_model

        for warning in idle_options(settings):
            log.warning("%s", warning)
        if settings.teacher and not settings.teacher_folder:
            settings = replace(settings, teacher_folder=Path(f"{out.resolve()}.teacher"))
        trained = train_model(data, dev, settings, unlabelled=unlabelled, progress=progress)
    trained.bundle.save(out)
    if settings.teacher:
        log.info("%s lets a later run reuse the teacher; the model does not need it", settings.teacher_folder)
    return trained


def _correct(
    data: Dataset, dev: Dataset | None, settings: TrainSettings, unlabelled: Sequence[str], progress: Progress
) -> tuple[Bundle, Evaluation]:
    if unlabelled:
        raise UserError("--from learns only from labelled posts. Leave out --unlabelled, or --from.")
    bundle = Bundle.load(settings.start_from or "")
    with needs_extra("torch", "Training"):
        from gmcnn.training.correcting import go_on_from
    return go_on_from(
        bundle, data, dev, replace(settings, task=settings.task or bundle.manifest.task), progress
    )


def _take_read_options(settings: dict[str, Any]) -> ReadOptions:
    labels = settings.pop("label_column", None) or ()
    return ReadOptions(
        text_field=settings.pop("text_column", None),
        label_fields=(labels,) if isinstance(labels, str) else tuple(labels),
        **{name: settings.pop(name, None) for name in ("label_separator", "sheet", "encoding")},
    )


def _dataset(source: Labelled, name: str, options: ReadOptions) -> Dataset:
    if isinstance(source, str | os.PathLike):
        return load_dataset(Path(source), options)
    return dataset_of_pairs(name, source, options.label_separator)
