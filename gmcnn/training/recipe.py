"""Training, step by step: the material, each branch on its own loss, then their mix on dev data."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from gmcnn.bundle import FORMAT_VERSION, Bundle, Manifest, Scoring
from gmcnn.classifier import Classifier
from gmcnn.engines.devices import choose_device
from gmcnn.errors import UserError
from gmcnn.evaluation.scores import Evaluation, evaluate, hard_labels
from gmcnn.models.batches import predict_logits
from gmcnn.models.memory import Memory
from gmcnn.models.network import Network
from gmcnn.models.registry import Architecture, find_architecture
from gmcnn.posts.dataset import Dataset
from gmcnn.text.characters import build_character_rules
from gmcnn.text.encoder import RESERVED_WORDS
from gmcnn.text.features import word_rows
from gmcnn.text.segment import dictionary_digest
from gmcnn.training import transfer
from gmcnn.training.calibration import Mix, fit_mix, mixed_loss
from gmcnn.training.concepts import Concepts, attach_concepts, read_concepts
from gmcnn.training.embedding import TunedEmbedding
from gmcnn.training.loop import Examples, Schedule, fit_network
from gmcnn.training.material import Material, prepare
from gmcnn.training.memory import PENALTIES, MemoryFitter, chunks_for
from gmcnn.training.settings import Progress, TrainSettings, no_progress

log = logging.getLogger(__name__)

_SMALL_SET = 10_000  # Below this, adversarial training is worth its doubled cost.
_FEW_POSTS, _FEW_EPOCHS = 2000, 3  # From a base, so few posts have taught all they can by then.
_GENTLE_PACE = 0.25  # Of the learning rate, where a base knew enough of the labels to add lessons.


class Trained(NamedTuple):
    bundle: Bundle
    dev: Evaluation


class Branches(NamedTuple):
    network: Network
    epochs: int
    memory: Memory | None = None
    memory_bias: np.ndarray | None = None
    penalty: float | None = None


def train_model(
    data: Dataset,
    dev: Dataset | None,
    settings: TrainSettings,
    *,
    unlabelled: Sequence[str] = (),
    progress: Progress = no_progress,
) -> Trained:
    run = start_run(data, dev, settings, unlabelled=unlabelled, progress=progress)
    material = run.material
    with few_threads():
        branches = run.add_memory(*run.fit_network(material.train, material.dev))
        mix = run.mix(branches)
        evaluation = run.evaluate(branches, mix)
        if dev is None and settings.refit and not settings.teacher:
            log.info("Training again on all %d posts, as the held-out ones advise", len(data.texts))
            again, everything = run.fit_network(
                material.train.join(material.dev), None, epochs=branches.epochs
            )
            branches = run.add_memory(again._replace(penalty=branches.penalty), everything)
    bundle = run.assemble(branches, mix, evaluation.summary())
    if material.teacher and settings.keep_teacher:
        from gmcnn.training.keeping import keep_teacher

        progress("Keeping the teacher", 0)
        bundle = keep_teacher(bundle, material.teacher, material.dev_data)
    return Trained(bundle, evaluation)


@contextmanager
def few_threads() -> Iterator[None]:
    """One, unless OMP_NUM_THREADS asks for more.

    A step is many small operations, each of which waits for every thread. On a busy machine some thread
    is nearly always off its core, and training takes many times as long as with one.
    """
    threads, wanted = torch.get_num_threads(), None if os.environ.get("OMP_NUM_THREADS") else 1
    with threadpool_limits(wanted):
        torch.set_num_threads(wanted or threads)
        try:
            yield
        finally:
            torch.set_num_threads(threads)


def idle_options(settings: TrainSettings) -> list[str]:
    """A sentence for each option that was given and will have no effect."""
    architecture, taught = find_architecture(settings.arch), bool(settings.teacher)
    needs = {
        "teacher_epochs": (taught, "--teacher"),
        "teacher_folder": (taught, "--teacher"),
        "augment": (taught, "--teacher"),
        "concepts": ("concepts" in architecture.settings, "--arch ccr-cnn"),
        "chunks": (architecture.memory == "pooled", "--arch igm-cnn"),
    }
    return [
        f"--{name.replace('_', '-')} has no effect without {need}"
        for name, (is_met, need) in needs.items()
        if not is_met and getattr(settings, name) is not None
    ]


def start_run(
    data: Dataset,
    dev: Dataset | None,
    settings: TrainSettings,
    *,
    unlabelled: Sequence[str] = (),
    progress: Progress = no_progress,
) -> "Run":
    """Checks the settings before the slow part, which is preparing the material."""
    architecture = find_architecture(settings.arch)
    shape, device = architecture.settings_with(settings.network), choose_device(settings.device)
    concepts = read_concepts(settings.concepts) if "concepts" in shape else None
    material = prepare(
        data, dev, architecture, settings, unlabelled=unlabelled, device=device, progress=progress
    )
    if material.start.vectors is None and settings.channels != "tuned":
        raise UserError(f"--channels {settings.channels} needs pretrained vectors. Give --vectors auto.")
    return Run(material, settings, architecture, shape, device, concepts, progress)


@dataclass(frozen=True)
class Run:
    """The steps that fit a model to its material."""

    material: Material
    settings: TrainSettings
    architecture: Architecture
    shape: dict[str, Any]  # The architecture's settings, with the user's changes.
    device: str = "cpu"
    concepts: Concepts | None = None
    progress: Progress = no_progress

    @property
    def _network_arguments(self) -> dict[str, Any]:
        return {**self.shape, "words": len(self.material.start.words), "labels": len(self.material.labels)}

    def fit_network(
        self, train: Examples, dev: Examples | None, *, epochs: int | None = None
    ) -> tuple[Branches, Examples]:
        """Also returns what the network learnt from, which a base may have added lessons to."""
        settings, architecture, material = self.settings, self.architecture, self.material
        is_small = len(train.targets) < _SMALL_SET and not settings.teacher
        torch.manual_seed(settings.seed)
        network, embedding = self._new_network(train)
        posts = len(train.targets)
        if base := material.start.base:
            self.progress("Starting from the base", 0)
            transfer.inherit(network, base)
            train = transfer.add_lessons(
                network, base, material.encoder, train, multi_label=material.multi_label, seed=settings.seed
            )
            transfer.fit_output(network, base, train, multi_label=material.multi_label)
        most_epochs = _FEW_EPOCHS if base and posts <= _FEW_POSTS else architecture.epochs
        schedule = Schedule(
            epochs=(settings.epochs or most_epochs) if epochs is None else epochs,
            learning_rate=architecture.learning_rate * (_GENTLE_PACE if len(train.targets) > posts else 1),
            adversarial=architecture.adversarial if is_small else 0,
            multi_label=material.multi_label,
            pretrained=base is not None,
        )
        best_epoch = fit_network(network, train, dev, schedule, self.progress)
        network.embedding = embedding.bake()
        return Branches(network, best_epoch), train

    def _new_network(self, train: Examples) -> tuple[Network, TunedEmbedding]:
        start = self.material.start
        network = self.architecture.network(**self._network_arguments)
        network.learn_spellings(start.words)
        seen = np.bincount(train.encoded.ids, minlength=len(start.words)) > 0
        seen[: len(RESERVED_WORDS)] = True
        network.embedding = embedding = TunedEmbedding(
            start.vectors,
            seen=seen,
            dimension=self.shape["dimension"],
            channels=self.settings.channels,
            plains=start.plains,
        )
        if self.concepts:
            attach_concepts(network, self.concepts, start.words, embedding.bake().weight)
        return network.to(self.device), embedding

    def memory_fitter(self, train: Examples) -> MemoryFitter:
        truth = hard_labels(train.targets, multi_label=self.material.multi_label)
        return MemoryFitter(word_rows(self.material.start.words), train.encoded, truth)

    def add_wide_memory(self, branches: Branches, fitter: MemoryFitter) -> Branches:
        """Unless the penalty is already chosen, takes the one that best helps the network on dev data."""
        if branches.penalty:
            return Branches(
                branches.network, branches.epochs, *fitter.fit(branches.penalty), branches.penalty
            )
        dev = self.material.dev
        network_logits = predict_logits(branches.network, dev.encoded)
        best, best_loss = branches, np.inf
        for tried, penalty in enumerate(PENALTIES):
            self.progress("Fitting the memory", tried / len(PENALTIES))
            memory, bias = fitter.fit(penalty)
            logits = [network_logits, memory.logits(dev.encoded) + bias]
            loss = mixed_loss(logits, dev.targets > 0, multi_label=self.material.multi_label)
            if loss >= best_loss:
                break
            best, best_loss = Branches(branches.network, branches.epochs, memory, bias, penalty), loss
        return best

    def add_memory(self, branches: Branches, train: Examples) -> Branches:
        if self.architecture.memory == "none":
            return branches
        fitter = self.memory_fitter(train)
        branches = self.add_wide_memory(branches, fitter)
        if branches.memory and self.architecture.memory == "pooled":
            chunk_count = chunks_for(len(branches.memory.keys), self.settings.chunks)
            return branches._replace(memory=fitter.pool(branches.memory, chunk_count))
        return branches

    def mix(self, branches: Branches) -> Mix:
        material, dev = self.material, self.material.dev
        logits = [predict_logits(branches.network, dev.encoded)]
        if branches.memory:
            logits.append(branches.memory.logits(dev.encoded) + branches.memory_bias)
        return fit_mix(logits, dev.targets > 0, material.shares, multi_label=material.multi_label)

    def evaluate(self, branches: Branches, mix: Mix, dataset: Dataset | None = None) -> Evaluation:
        """Through the engine that will serve the model. By default on the dev data."""
        return evaluate(Classifier(self.assemble(branches, mix, {})), dataset or self.material.dev_data)

    def assemble(self, branches: Branches, mix: Mix, dev_scores: dict[str, float]) -> Bundle:
        material = self.material
        tensors = network_tensors(branches.network)
        bias, record = mix.bias, material.record | {"epochs": branches.epochs}
        if memory := branches.memory:
            bias = bias + mix.scales[1] * branches.memory_bias
            tensors |= {
                "memory.keys": memory.keys,
                "memory.values": memory.values,
                "memory.weight": memory.weight.astype(np.float16),
            }
            record |= {
                "features": len(memory.keys),
                "chunks": len(memory.weight),
                "penalty": branches.penalty,
            }
        for name, value in (*zip(("network", "memory"), mix.scales, strict=False), ("bias", bias)):
            tensors[f"mix.{name}"] = np.array(value, np.float32)
        scoring = Scoring(
            material.labels,
            self.settings.arch,
            self._network_arguments,
            material.text,
            dictionary_digest(),
            mix.thresholds,
        )
        manifest = Manifest(
            FORMAT_VERSION,
            self.settings.task or "label",
            material.languages,
            scoring,
            dev_scores={name: round(score, 4) for name, score in dev_scores.items()},
            dev_data=material.dev_origin,
            sources=material.sources,
            training=record,
        )
        return Bundle.assemble(manifest, material.start.words, tensors)


def network_tensors(network: Network) -> dict[str, np.ndarray]:
    """With the table that folds characters, since the network's words were spelled by it."""
    tensors = {f"network.{name}": tensor.cpu().numpy() for name, tensor in network.state_dict().items()}
    return tensors | {"characters": build_character_rules()}
