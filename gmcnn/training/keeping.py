"""Readies a tuned teacher to give second opinions: its files, its mix with the fast model, and the limits."""

import logging
import shutil
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch
from onnxruntime.quantization import quantize_dynamic

from gmcnn.bundle import TEACHER, Bundle
from gmcnn.classifier import Classifier
from gmcnn.errors import UserError
from gmcnn.opinion import kept
from gmcnn.opinion.cpu import CpuTeacher
from gmcnn.opinion.mixing import sureness, to_logits
from gmcnn.posts.dataset import Dataset
from gmcnn.training.calibration import fit_mix
from gmcnn.training.teacher import MAX_PIECES, Teacher

log = logging.getLogger(__name__)

_QUANTILES = np.linspace(0, 1, 201)
# Invented, as a model's folder holds no text of its training posts.
_TRIAL_TEXTS = [text * times for text in ("今天真开心！", "What a day. ") for times in (1, 3, 7, MAX_PIECES)]
_POSTS_CHECKED_IN_INT8 = 32
_LARGEST_INT8_ERROR = 0.5  # Of the logits' own size. Rounding gives about a tenth.


def keep_teacher(bundle: Bundle, teacher: Teacher, dev: Dataset) -> Bundle:
    """The bundle with its teacher. Neither model may have learnt from `dev`."""
    folder, labels = teacher.folder / "kept", bundle.manifest.scoring.labels
    shutil.rmtree(folder, ignore_errors=True)
    dev_logits = teacher.logits(dev.texts)
    model = teacher.tuned_model.cpu().half()
    model.config.id2label = dict(enumerate(labels))
    model.config.label2id = {label: number for number, label in enumerate(labels)}
    model.save_pretrained(folder)
    teacher.tokenizer.save_pretrained(folder)
    model.float()
    trial_posts = teacher.pieces(_TRIAL_TEXTS)
    with torch.no_grad():
        trial_logits = [model(torch.tensor([ids])).logits[0].tolist() for ids in trial_posts]
    tuning = tune(bundle, dev, dev_logits, trial_posts, trial_logits)
    (folder / kept.TUNING).write_bytes(msgspec.json.encode(tuning))
    checked = slice(_POSTS_CHECKED_IN_INT8)
    try:
        _write_int8_graph(model, folder / kept.INT8_GRAPH)
        error = CpuTeacher(folder / kept.INT8_GRAPH).submit(teacher.pieces(dev.texts[checked]))()
        error -= dev_logits[checked]
        if not np.linalg.norm(error) <= _LARGEST_INT8_ERROR * np.linalg.norm(dev_logits[checked]):
            raise ArithmeticError("its scores change too much")
    except Exception as cause:  # The exporter and the runtime have many kinds of their own.
        raise UserError(
            f"This teacher cannot be served in int8: {str(cause).strip().splitlines()[0]} "
            "Leave out --keep-teacher, or choose a BERT or RoBERTa model."
        ) from cause
    return with_teacher(bundle, folder)


def with_teacher(bundle: Bundle, folder: Path) -> Bundle:
    checksums = {f"{TEACHER}/{file.name}": kept.checksum_of(file) for file in sorted(folder.iterdir())}
    manifest = msgspec.structs.replace(bundle.manifest, checksums=bundle.manifest.checksums | checksums)
    return replace(bundle, manifest=manifest, teacher=folder)


def tune(
    bundle: Bundle,
    dev: Dataset,
    dev_logits: np.ndarray,
    trial_posts: list[list[int]],
    trial_logits: list[list[float]],
) -> kept.Tuning:
    """One mix serves every share: which posts are sent depends only on scores that the mix sees too."""
    fast = Classifier(bundle)
    scores, truth = fast.scores(dev.texts), dev.truth(fast.labels)
    known = scores.any(axis=1)
    if not known.any():
        raise UserError(f"The model knows no word of any post in {dev.name}. Check --dev.")
    branches = [to_logits(scores[known], multi_label=fast.is_multi_label), dev_logits[known]]
    mix = fit_mix(branches, truth[known], truth.mean(axis=0), multi_label=fast.is_multi_label)
    gaps = sureness(scores, bundle.manifest.scoring.thresholds)
    quantiles: Sequence[float] = np.quantile(gaps.clip(max=gaps[known].max()), _QUANTILES).tolist()
    fast_scale, teacher_scale = mix.scales.tolist()
    bias = tuple(mix.bias.tolist())
    return kept.Tuning(
        MAX_PIECES, tuple(quantiles), fast_scale, teacher_scale, bias, trial_posts, trial_logits
    )


def _write_int8_graph(model: Any, file: Path) -> None:
    """The graph takes one post, so it needs no padding and no mask."""
    model.set_attn_implementation("eager")
    logging.disable(logging.WARNING)  # Both libraries give advice that is meant for a model's author.
    try:
        with warnings.catch_warnings(action="ignore"):
            program: Any = torch.onnx.export(
                model,
                kwargs={"input_ids": torch.ones((1, 9), dtype=torch.int64)},
                dynamic_shapes={"input_ids": {1: torch.export.Dim.DYNAMIC}},
                verbose=False,
            )
        graph = program.model_proto
        del graph.graph.value_info[:]  # The quantiser transposes some weights, and trips on their old shapes.
        for node in graph.graph.node:
            del node.metadata_props[:]  # Stack traces, with this machine's paths.
        # Seven bits a weight, as eight overflow on a CPU without VNNI, and scores would differ by machine.
        quantize_dynamic(graph, file, per_channel=True, reduce_range=True)
    finally:
        logging.disable(logging.NOTSET)
