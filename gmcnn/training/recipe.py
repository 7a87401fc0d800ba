"""Training, step by step: words, vectors, each branch on its own loss, then their mix on dev data."""

import logging
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch

from gmcnn.bundle import FORMAT_VERSION, Bundle, Manifest, Scoring
from gmcnn.classifier import Classifier
from gmcnn.engines.devices import choose_device
from gmcnn.errors import UserError
from gmcnn.evaluation.scores import Evaluation, evaluate, hard_labels
from gmcnn.models.batches import predict_logits
from gmcnn.models.memory import Memory
from gmcnn.models.network import Network
from gmcnn.models.registry import find_architecture
from gmcnn.posts.dataset import Dataset
from gmcnn.text.characters import build_character_rules
from gmcnn.text.encoder import RESERVED_WORDS, Encoder, TextSettings
from gmcnn.text.features import word_rows
from gmcnn.text.packing import pack
from gmcnn.text.segment import dictionary_digest
from gmcnn.text.stop_words import STOP_WORDS
from gmcnn.text.tokenise import Tokeniser
from gmcnn.training import vocabulary
from gmcnn.training.calibration import Mix, fit_mix, mixed_loss
from gmcnn.training.concepts import attach_concepts, read_concepts
from gmcnn.training.distillation import distil
from gmcnn.training.embedding import TunedEmbedding
from gmcnn.training.loop import Examples, Schedule, fit_network
from gmcnn.training.memory import PENALTIES, MemoryFitter, chunks_for
from gmcnn.training.settings import Progress, TrainSettings, no_progress
from gmcnn.training.vectors import DEFAULT_MODELS, principal_components

log = logging.getLogger(__name__)

MAX_LABELS = 1000

DEV_SHARE = 0.1
_SMALL_SET = 10_000  # Below this, adversarial training is worth its doubled cost.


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
    run = Run(data, dev, settings, unlabelled=unlabelled, progress=progress)
    branches = run.add_memory(run.fit_network(run.train, run.dev), run.train)
    mix = run.mix(branches)
    evaluation = run.evaluate(branches, mix)
    if dev is None and settings.refit and not settings.teacher:
        log.info(
            "Training again on all %d posts, with the settings that the held-out ones chose", len(data.texts)
        )
        everything = run.examples(data.texts, data.truth(run.labels))
        again = run.fit_network(everything, None, epochs=branches.epochs)
        branches = run.add_memory(again._replace(penalty=branches.penalty), everything)
    return Trained(run.assemble(branches, mix, evaluation.summary()), evaluation)


class Run:
    """One run's data, as ids, and the steps that fit a model to it."""

    def __init__(
        self,
        data: Dataset,
        dev: Dataset | None,
        settings: TrainSettings,
        *,
        unlabelled: Sequence[str] = (),
        progress: Progress = no_progress,
    ) -> None:
        self.settings, self._progress = settings, progress
        self.architecture = find_architecture(settings.arch)
        if settings.remove_stop_words and self.architecture.unit == "character":
            raise UserError(f"{settings.arch} reads characters, not words. Leave out --remove-stop-words.")
        self._network_settings = self.architecture.settings_with(settings.network)
        self._device = choose_device(settings.device)
        self._concepts = read_concepts(settings.concepts) if "concepts" in self._network_settings else None
        self.labels = _checked_labels(data)
        self.multi_label = data.is_multi_label or bool(dev and dev.is_multi_label)
        train, self._dev_data = (data, dev) if dev else data.split(DEV_SHARE, seed=settings.seed)
        dev_truth = self._dev_data.truth(self.labels)
        self._languages = vocabulary.detect_languages(data.texts)
        self._sources = list(settings.sources or [f"{data.name}: {len(data.texts):,} labelled posts"])
        self._record: dict[str, Any] = {"posts": len(data.texts), "seed": settings.seed}
        self._is_small = len(data.texts) < _SMALL_SET and not settings.teacher

        texts, targets = train.texts, train.truth(self.labels)
        self._shares = targets.mean(axis=0)
        if settings.teacher:
            texts, targets, self._record["teacher_dev_scores"] = distil(
                train,
                self._dev_data,
                [*data.unlabelled, *unlabelled],
                settings,
                multi_label=self.multi_label,
                device=self._device,
                progress=progress,
            )
            self._sources.append(f"Teacher: {settings.teacher}, whose scores label {len(texts):,} posts")
        progress("Choosing words", 0)
        self._text = TextSettings(
            self.architecture.unit, tuple(sorted(STOP_WORDS)) if settings.remove_stop_words else ()
        )
        self.words = self._choose_words(texts if settings.teacher else data.texts)
        self._encoder = Encoder(self.words, build_character_rules(), self._text)
        self.train, self.dev = self.examples(texts, targets), self.examples(self._dev_data.texts, dev_truth)
        if not self.train.encoded.known_words.any():
            raise UserError(f"{data.name} has no words to learn from. Check --text-column.")

    @cached_property
    def _vector_sources(self) -> tuple[str, ...]:
        if self.settings.vectors == "none" or not self.architecture.uses_vectors:
            return ()
        return (
            DEFAULT_MODELS[self._languages] if self.settings.vectors == "auto" else (self.settings.vectors,)
        )

    @cached_property
    def _vectors(self) -> np.ndarray | None:
        self._progress("Loading vectors", 0)
        return principal_components(self._vector_sources, tuple(self.words)) if self._vector_sources else None

    def _choose_words(self, texts: Sequence[str]) -> list[str]:
        tokeniser, size = Tokeniser(build_character_rules()), self.settings.vocabulary_size
        if self.architecture.unit == "character":
            return vocabulary.choose_characters(texts, tokeniser, size=size)
        if not self._vector_sources:
            return vocabulary.choose_words(texts, tokeniser, size=size)
        self._sources.append(f"Vectors: {' and '.join(self._vector_sources)}")
        self._sources.append("Common words: wordfreq, by Robyn Speer (CC BY-SA 4.0)")
        general = vocabulary.general_words(self._languages, tokeniser, size=size)
        return vocabulary.choose_words(texts, tokeniser, size=size, general=general)

    def examples(self, texts: Sequence[str], targets: np.ndarray) -> Examples:
        return Examples(self._encoder.encode(pack(texts)), targets.astype(np.float32))

    @property
    def _network_arguments(self) -> dict[str, Any]:
        return {**self._network_settings, "words": len(self.words), "labels": len(self.labels)}

    def fit_network(self, train: Examples, dev: Examples | None, *, epochs: int | None = None) -> Branches:
        settings, architecture = self.settings, self.architecture
        if self._vectors is None and settings.channels != "tuned":
            raise UserError(f"--channels {settings.channels} needs pretrained vectors. Give --vectors auto.")
        torch.manual_seed(settings.seed)
        network = architecture.network(**self._network_arguments)
        network.learn_spellings(self.words)
        seen = np.bincount(train.encoded.ids, minlength=len(self.words)) > 0
        seen[: len(RESERVED_WORDS)] = True
        embedding = TunedEmbedding(
            self._vectors,
            seen=seen,
            dimension=self._network_settings["dimension"],
            channels=settings.channels,
        )
        if self._concepts:
            attach_concepts(network, self._concepts, self.words, embedding.bake().weight)
        network.embedding = embedding
        schedule = Schedule(
            epochs=epochs or settings.epochs or architecture.epochs,
            learning_rate=architecture.learning_rate,
            adversarial=architecture.adversarial if self._is_small else 0,
            multi_label=self.multi_label,
        )
        best_epoch = fit_network(network.to(self._device), train, dev, schedule, self._progress)
        network.embedding = embedding.bake()
        return Branches(network, best_epoch)

    def memory_fitter(self, train: Examples) -> MemoryFitter:
        return MemoryFitter(
            word_rows(self.words), train.encoded, hard_labels(train.targets, multi_label=self.multi_label)
        )

    def add_wide_memory(self, branches: Branches, fitter: MemoryFitter) -> Branches:
        """Unless the penalty is already chosen, takes the one that best helps the network on dev data."""
        if branches.penalty:
            return Branches(
                branches.network, branches.epochs, *fitter.fit(branches.penalty), branches.penalty
            )
        network_logits, truth = predict_logits(branches.network, self.dev.encoded), self.dev.targets > 0
        best, best_loss = branches, np.inf
        for tried, penalty in enumerate(PENALTIES):
            self._progress("Fitting the memory", tried / len(PENALTIES))
            memory, bias = fitter.fit(penalty)
            loss = mixed_loss(
                [network_logits, memory.logits(self.dev.encoded) + bias], truth, multi_label=self.multi_label
            )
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
        logits = [predict_logits(branches.network, self.dev.encoded)]
        if branches.memory:
            logits.append(branches.memory.logits(self.dev.encoded) + branches.memory_bias)
        return fit_mix(logits, self.dev.targets > 0, self._shares, multi_label=self.multi_label)

    def evaluate(self, branches: Branches, mix: Mix, dataset: Dataset | None = None) -> Evaluation:
        """Through the engine that will serve the model. By default on the dev data."""
        return evaluate(Classifier(self.assemble(branches, mix, {})), dataset or self._dev_data)

    def assemble(self, branches: Branches, mix: Mix, dev_scores: dict[str, float]) -> Bundle:
        tensors = {
            f"network.{name}": tensor.cpu().numpy() for name, tensor in branches.network.state_dict().items()
        }
        bias, record = mix.bias, self._record | {"epochs": branches.epochs}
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
        tensors["characters"] = build_character_rules()
        scoring = Scoring(
            self.labels,
            self.settings.arch,
            self._network_arguments,
            self._text,
            dictionary_digest(),
            mix.thresholds,
        )
        scores = {name: round(score, 4) for name, score in dev_scores.items()}
        manifest = Manifest(
            FORMAT_VERSION, self.settings.task, self._languages, scoring, scores, tuple(self._sources), record
        )
        return Bundle.assemble(manifest, self.words, tensors)


def _checked_labels(data: Dataset) -> tuple[str, ...]:
    labels = data.label_names
    if len(labels) < 2:
        raise UserError(
            f"Every post in {data.name} has the label {labels[0]!r}. Training needs at least two labels."
        )
    if len(labels) > MAX_LABELS:
        raise UserError(
            f"{data.name} has {len(labels):,} labels; the limit is {MAX_LABELS:,}. Check --label-column."
        )
    return labels
