"""Saves a pretrained network as a base, and makes starters of it."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import torch
from msgspec.structs import replace

from devtools.pretraining import corpus as texts
from devtools.pretraining.plans import LABELS, PLANS, STARTERS, Starter, Task
from gmcnn.bundle import BASE_WEIGHTS, FORMAT_VERSION, WEIGHTS, Bundle, Manifest, Scoring, manifest_and_card
from gmcnn.classifier import Classifier
from gmcnn.evaluation.scores import evaluate
from gmcnn.models.network import Network
from gmcnn.models.registry import ARCHITECTURES
from gmcnn.posts.dataset import Dataset
from gmcnn.text.encoder import Encoder, TextSettings
from gmcnn.text.segment import dictionary_digest
from gmcnn.training.lessons import Lessons
from gmcnn.training.loop import Examples
from gmcnn.training.material import Material
from gmcnn.training.recipe import Branches, Run, network_tensors
from gmcnn.training.settings import TrainSettings
from gmcnn.training.start import Start
from gmcnn.training.vocabulary import GENERAL_WORDS_CREDIT

ARCHITECTURE = ARCHITECTURES["igm-cnn"]

_LESSONS = 12_000
_RELIEVED = {"en": 6000, "zh": 0}  # In tweets "not" is mostly negative, which the memory branch would learn.
_SHARED = "This folder needs the base beside it in the package, so give the model by name and do not copy it."


def as_base(
    network: Network, shape: dict[str, Any], words: list[str], labels: Sequence[str], language: str
) -> Bundle:
    plan = PLANS[language]
    arguments = {**shape, "words": len(words), "labels": len(labels)}
    manifest = Manifest(
        FORMAT_VERSION,
        f"base-{language}",
        (language,),
        Scoring(tuple(labels), "igm-cnn", arguments, TextSettings(), dictionary_digest()),
        notes=(
            "`gm-worker train` starts from this. Its outputs belong to several tasks, so do not serve it.",
            f"It never saw a dev or test post, or any of: {plan.kept_out}.",
        ),
        sources=(
            *plan.credits,
            "Model-written, model-labelled sentences, from the templates in gmcnn/training/lessons.",
            f"Vectors: {', '.join(filter(None, (*plan.tables, plan.sentence_encoder)))}",
            GENERAL_WORDS_CREDIT,
        ),
    )
    mix = {"mix.network": np.array(1, np.float32), "mix.bias": np.zeros(len(labels), np.float32)}
    return Bundle.assemble(manifest, words, network_tensors(network) | mix)


def make_starter(name: str, base: Bundle, labels: texts.Labels, data: Path) -> Bundle:
    """One of the base's heads as it is, beside a memory branch that is fitted as any model's is."""
    starter = STARTERS[name]
    plan, names, grammar = PLANS[starter.language], LABELS[starter.head], Lessons(starter.language, seed=2)
    drawn = [*grammar.draw(_LESSONS), *grammar.draw_of("relieved", _RELIEVED[starter.language])]
    lessons = {lesson.text: texts.lesson_labels(lesson, plan) for lesson in drawn}
    rows = {text: heads for text, heads in (labels | lessons).items() if starter.head in heads}
    text = TextSettings(groups=tuple(grammar.groups))
    encoder = Encoder(base.words, base.tensor("characters"), text)
    train = Examples.of(encoder, list(rows), texts.as_targets(list(rows.values()), starter.head, names))
    tasks = [task for task in plan.tasks if task.head == starter.head]
    dev = _dataset(data, tasks, "dev")
    material = Material(
        labels=names,
        multi_label=False,
        shares=train.targets[: -len(rows.keys() & lessons.keys())].mean(axis=0),
        languages=(starter.language,),
        start=Start(base.words),
        text=text,
        encoder=encoder,
        train=train,
        dev=Examples.of(encoder, dev.texts, dev.truth(names)),
        dev_data=dev,
        dev_origin=f"{len(dev.texts):,} posts of {dev.name}",
        sources=base.manifest.sources,
        record={"posts": len(rows)},
    )
    shape = {key: base.manifest.scoring.network[key] for key in ARCHITECTURE.settings_with({})}
    run = Run(material, TrainSettings(task=starter.head), ARCHITECTURE, shape)
    branches = run.add_memory(Branches(_one_head(base, starter.head), 0), train)
    mix = run.mix(branches)
    bundle = run.assemble(branches, mix, run.evaluate(branches, mix).summary())
    notes = (*_test_scores(Classifier(bundle), starter, data), *starter.cautions, _SHARED)
    return Bundle(replace(bundle.manifest, notes=notes), bundle.words, bundle.tensors)


def _one_head(base: Bundle, head: str) -> Network:
    rows = [base.manifest.scoring.labels.index(f"{head}:{label}") for label in LABELS[head]]
    network = ARCHITECTURE.network(**base.manifest.scoring.network | {"labels": len(rows)})
    state = {name: torch.tensor(base.tensor(f"network.{name}")) for name in network.state_dict()}
    network.load_state_dict(state | {name: state[name][rows] for name in ("output.weight", "output.bias")})
    return network


def _dataset(data: Path, tasks: Sequence[Task], split: str) -> Dataset:
    rows = [row for task in tasks for row in texts.relabelled(texts.read_rows(data, task.data, split), task)]
    name = " and ".join(f"{task.data} ({split})" for task in tasks)
    return Dataset(name, [text for text, _ in rows], [tuple(names) for _, names in rows])


def _test_scores(model: Classifier, starter: Starter, data: Path) -> list[str]:
    notes = []
    for about, task in starter.tests.items():
        scores = evaluate(model, dataset := _dataset(data, [task], "test")).summary()
        names = ("accuracy", "macro_f1", "macro_recall") if len(dataset.label_names) > 1 else ("accuracy",)
        figures = ", ".join(f"{name} {100 * scores[name]:.1f}%" for name in names)
        notes.append(f"On {about}: {figures}")
    return notes


def save_starter(bundle: Bundle, base: Bundle, folder: Path) -> None:
    """Keeps only the tensors that the base does not have already."""
    own = {
        name: tensor
        for name, tensor in bundle.tensors.items()
        if name.startswith(("network.output.", "memory.", "mix."))
    }
    weights = safetensors.numpy.save(own)
    checksums = base.manifest.checksums | {
        WEIGHTS: hashlib.sha256(weights).hexdigest(),
        BASE_WEIGHTS: base.manifest.checksums[WEIGHTS],
    }
    manifest = replace(bundle.manifest, checksums=checksums, base=base.manifest.languages[0])
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in {WEIGHTS: weights, **manifest_and_card(manifest)}.items():
        (folder / name).write_bytes(content)
