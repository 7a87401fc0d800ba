"""Trains each entry with each seed on the same splits. A finished run is kept, so a comparison resumes."""

import hashlib
import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean, stdev
from typing import Any, NamedTuple

import msgspec
import numpy as np
from threadpoolctl import threadpool_limits

from gmcnn.classifier import Classifier
from gmcnn.comparison.baselines import BASELINES, FEATURES, fit_baseline
from gmcnn.errors import UserError
from gmcnn.evaluation.pages import Axis, Point, write_page
from gmcnn.evaluation.scores import evaluate, summarise
from gmcnn.models.registry import ARCHITECTURES
from gmcnn.posts.dataset import Dataset
from gmcnn.training.concepts import read_concepts
from gmcnn.training.material import DEV_SHARE
from gmcnn.training.recipe import train_model
from gmcnn.training.settings import Progress, TrainSettings, parse_settings

log = logging.getLogger(__name__)

HEADINGS = ("Model", "Accuracy", "Macro-F1", "Macro-recall", "Training (s)", "Posts a second", "Size (MB)")

_TIMED_POSTS = 2000


class RunScores(msgspec.Struct):
    accuracy: float
    macro_f1: float
    macro_recall: float
    training_s: float
    posts_per_s: float
    size_bytes: float
    calibration_error: float | None = None


class Standing(NamedTuple):
    entry: str
    runs: list[RunScores]

    def mean(self, figure: str) -> float:
        return mean(getattr(run, figure) for run in self.runs)

    @property
    def spread(self) -> float | None:
        """The standard deviation of macro-F1 over the seeds."""
        return stdev(run.macro_f1 for run in self.runs) if len(self.runs) > 1 else None

    def cells(self) -> tuple[str, ...]:
        accuracy, f1, recall = (
            f"{100 * self.mean(score):.1f}" for score in ("accuracy", "macro_f1", "macro_recall")
        )
        f1 += "" if self.spread is None else f" ± {100 * self.spread:.1f}"
        costs = (
            f"{self.mean('training_s'):.0f}",
            f"{self.mean('posts_per_s'):,.0f}",
            f"{self.mean('size_bytes') / 1e6:.1f}",
        )
        return (self.entry, accuracy, f1, recall, *costs)


@dataclass(frozen=True)
class Comparison:
    train: Dataset
    dev: Dataset | None
    test: Dataset
    settings: TrainSettings
    folder: Path

    def run(self, entries: Sequence[str], seeds: int, progress: Progress) -> list[Standing]:
        """An entry is a name, or NAME:KEY=VALUE,... for an architecture, or NAME:FEATURES for a baseline."""
        for dataset in filter(None, (self.dev, self.test)):
            dataset.truth(self.train.label_names)
        for entry in entries:
            self._check(entry)
        self.folder.mkdir(parents=True, exist_ok=True)
        standings = [
            Standing(entry, [self._run_once(entry, seed, progress) for seed in range(seeds)])
            for entry in entries
        ]
        return sorted(standings, key=lambda standing: -standing.mean("macro_f1"))

    def _check(self, entry: str) -> None:
        name, _, features = entry.partition(":")
        if name in ARCHITECTURES:
            if "concepts" in ARCHITECTURES[name].settings_with(self._settings(entry, 0).network):
                read_concepts(self.settings.concepts)
        elif name not in BASELINES:
            raise UserError(
                f"There is no model called {name!r}. Choose from: {', '.join([*ARCHITECTURES, *BASELINES])}."
            )
        elif features and features not in FEATURES:
            raise UserError(f"There are no features called {features!r}. Choose from: {', '.join(FEATURES)}.")
        elif self.train.is_multi_label:
            raise UserError(
                f"{name} takes one label a post, and this data has several. Compare architectures only."
            )

    def _settings(self, entry: str, seed: int) -> TrainSettings:
        name, _, overrides = entry.partition(":")
        network = parse_settings([overrides] if overrides else [])
        own: dict[str, Any] = {
            key: network.pop(key) for key in ("channels", "chunks", "vectors") if key in network
        }
        return replace(self.settings, arch=name, network=network, seed=seed, **own)

    def _run_once(self, entry: str, seed: int, progress: Progress) -> RunScores:
        data = [
            (dataset.texts, dataset.labels) for dataset in filter(None, (self.train, self.dev, self.test))
        ]
        digest = hashlib.sha256(ascii((entry, seed, self.settings, data)).encode()).hexdigest()
        name = entry.partition(":")[0]
        file = self.folder / f"{name}-{seed}-{digest[:12]}.json"
        if not file.exists():
            run = self._run_architecture if name in ARCHITECTURES else self._run_baseline
            scores = run(entry, seed, lambda doing, share: progress(f"{entry}, seed {seed}: {doing}", share))
            log.info(
                "%s, seed %d: accuracy %.1f, macro-F1 %.1f",
                entry,
                seed,
                100 * scores.accuracy,
                100 * scores.macro_f1,
            )
            file.with_suffix(".part").write_bytes(msgspec.json.encode(scores))
            file.with_suffix(".part").replace(file)
        return msgspec.json.decode(file.read_bytes(), type=RunScores)

    def _run_architecture(self, entry: str, seed: int, progress: Progress) -> RunScores:
        started = time.perf_counter()
        bundle = train_model(self.train, self.dev, self._settings(entry, seed), progress=progress).bundle
        training_s = time.perf_counter() - started
        classifier = Classifier(bundle)
        size = len(msgspec.json.encode(bundle.words))
        size += sum(tensor.nbytes for tensor in bundle.tensors.values())
        speed = self._speed(classifier.classify)
        return RunScores(
            **evaluate(classifier, self.test).summary(),
            training_s=training_s,
            posts_per_s=speed,
            size_bytes=size,
        )

    def _run_baseline(self, entry: str, seed: int, progress: Progress) -> RunScores:
        progress("Training", 0)
        name, _, features = entry.partition(":")
        labels = self.train.label_names
        splits = (self.train, self.dev) if self.dev else self.train.split(DEV_SHARE, seed=seed)
        train, dev = ((split.texts, split.truth(labels).argmax(axis=1)) for split in splits)
        started = time.perf_counter()
        fitted = fit_baseline(
            name, features, train, dev, seed=seed, refit=self.settings.refit and not self.dev
        )
        training_s = time.perf_counter() - started
        speed = self._speed(fitted.predict)
        scores = summarise(
            self.test.truth(labels), np.eye(len(labels), dtype=bool)[fitted.predict(self.test.texts)]
        )
        return RunScores(**scores, training_s=training_s, posts_per_s=speed, size_bytes=fitted.size_bytes)

    def _speed(self, classify: Callable[[Sequence[str]], object]) -> float:
        """Texts to labels, for each second of one core, on posts that no cache has seen."""
        classify([*self.train.texts[:50], "warming uuup zqzq"])
        texts = self.test.texts[:_TIMED_POSTS]
        with threadpool_limits(1):
            started = time.thread_time()
            classify(texts)
            return len(texts) / max(time.thread_time() - started, 1e-6)

    def write_page(self, standings: list[Standing]) -> Path:
        points = [
            Point(standing.mean("posts_per_s"), 100 * standing.mean("macro_f1"), standing.entry)
            for standing in standings
        ]
        axes = (
            Axis.around("Posts a second, one core", [point.x for point in points], is_logarithmic=True),
            Axis.around("Macro-F1", [point.y for point in points]),
        )
        seeds = len(standings[0].runs)
        runs = f"Means over {seeds} seeds; ± is the standard deviation." if seeds > 1 else "One seed."
        write_page(
            page := self.folder / "comparison.html",
            "table.html",
            title=f"Models on {self.train.name}",
            method=f"{len(self.train.texts):,} training and {len(self.test.texts):,} test posts. {runs}",
            headings=HEADINGS,
            rows=[standing.cells() for standing in standings],
            charts=[("Score against speed", axes, points)],
            joined=False,
        )
        return page
