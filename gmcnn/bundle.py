"""The model folder: JSON and safetensors, with no code in it."""

import hashlib
import os
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import EllipsisType
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy

from gmcnn.errors import UserError
from gmcnn.text.encoder import TextSettings
from gmcnn.text.respelling import lemmatiser_version
from gmcnn.text.segment import dictionary_digest

FORMAT_VERSION = 1
MANIFEST, VOCABULARY, WEIGHTS, CARD = "model.json", "vocabulary.json", "weights.safetensors", "README.md"
SHOWN_DIGITS = 8  # Of a fingerprint, in tags and logs.
STARTERS = Path(__file__).parent / "starters"

_ROW_SCALES = ".row_scales"


class Scoring(msgspec.Struct, frozen=True):
    """The settings that affect a score."""

    labels: tuple[str, ...]
    architecture: str
    network: dict[str, Any]  # The keyword arguments of the architecture's class.
    text: TextSettings
    dictionary: str
    thresholds: tuple[float, ...] | None = None  # One a label in a multi-label model.


class Manifest(msgspec.Struct, frozen=True):
    format_version: int
    task: str
    languages: tuple[str, ...]
    scoring: Scoring
    dev_scores: dict[str, float] = {}
    sources: tuple[str, ...] = ()
    training: dict[str, Any] = {}
    checksums: dict[str, str] = {}


class _Version(msgspec.Struct):
    format_version: int


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    words: list[str]
    tensors: dict[str, np.ndarray]

    @classmethod
    def assemble(cls, manifest: Manifest, words: list[str], tensors: dict[str, np.ndarray]) -> "Bundle":
        """Rounds the embeddings to int8, as they are stored, so a model scores the same once saved."""
        stored = {name: np.require(tensor, requirements="C") for name, tensor in tensors.items()}
        for name, table in tensors.items():
            if name.endswith("embedding.weight"):
                scales = np.maximum(np.abs(table).max(axis=1, keepdims=True), 1e-12) / 127
                stored[name], stored[name + _ROW_SCALES] = np.rint(table / scales).astype(np.int8), scales
        checksums = {name: _checksum(content) for name, content in _serialise(words, stored).items()}
        return cls(msgspec.structs.replace(manifest, checksums=checksums), words, stored)

    def tensor(self, name: str, rows: slice | EllipsisType = ...) -> np.ndarray:
        stored, scales = self.tensors[name], self.tensors.get(name + _ROW_SCALES)
        return stored[rows] if scales is None else stored[rows] * scales[rows]

    @cached_property
    def fingerprint(self) -> str:
        """Changes with anything that affects a score."""
        parts = (self.manifest.scoring, self.manifest.checksums, lemmatiser_version())
        return _checksum(msgspec.json.encode(parts, order="sorted"))

    def save(self, folder: Path) -> None:
        """Writes the folder aside and renames it into place, so that no reader sees half a model."""
        check_destination(folder)
        folder = folder.resolve()
        files = _serialise(self.words, self.tensors)
        files[MANIFEST] = msgspec.json.format(msgspec.json.encode(self.manifest)) + b"\n"
        files[CARD] = _card(self.manifest).encode()
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=f".{folder.name}-") as scratch:
            draft = Path(scratch) / "new"
            draft.mkdir()
            for name, content in files.items():
                with (draft / name).open("wb") as file:
                    file.write(content)
                    file.flush()
                    os.fsync(file.fileno())
            if folder.exists():
                folder.rename(Path(scratch) / "old")
            try:
                draft.rename(folder)
            except OSError:
                if not folder.exists() and (Path(scratch) / "old").exists():
                    (Path(scratch) / "old").rename(folder)
                raise

    @classmethod
    def load(cls, model: str | Path) -> "Bundle":
        folder = locate(model).resolve()
        try:
            content = (folder / MANIFEST).read_bytes()
            version = msgspec.json.decode(content, type=_Version).format_version
            if version > FORMAT_VERSION:
                raise UserError(
                    f"The model in {model} has format {version}, and this release reads up to "
                    f"{FORMAT_VERSION}. Upgrade gm-worker."
                )
            manifest = msgspec.json.decode(content, type=Manifest)
            files = {name: (folder / name).read_bytes() for name in (VOCABULARY, WEIGHTS)}
            for name, content in files.items():
                if _checksum(content) != manifest.checksums.get(name):
                    raise ValueError(f"{name} does not match its checksum")
            tensors = safetensors.numpy.load(files[WEIGHTS])
            labels, thresholds = manifest.scoring.labels, manifest.scoring.thresholds
            if {len(labels), len(thresholds or labels)} != {len(tensors["mix.bias"])}:
                raise ValueError(f"the labels in {MANIFEST} do not match the weights")
        except (OSError, ValueError) as error:
            raise UserError(f"The model in {model} is damaged: {error}. Copy or train it again.") from error
        if manifest.scoring.dictionary != dictionary_digest():
            raise UserError(
                f"The model in {model} was trained with another jieba dictionary. "
                "Run: pip install --force-reinstall jieba==0.42.1"
            )
        return cls(manifest, msgspec.json.decode(files[VOCABULARY], type=list[str]), tensors)


def starter_names() -> list[str]:
    return sorted(path.parent.name for path in STARTERS.glob(f"*/{MANIFEST}"))


def locate(model: str | Path) -> Path:
    """The folder that a path or a starter model's name stands for."""
    if Path(model).is_dir():
        return Path(model)
    if str(model) in starter_names():
        return STARTERS / model
    raise UserError(
        f"There is no model folder at {model}. Give a folder that `gm-worker train` wrote, "
        f"or a starter model: {', '.join(starter_names())}."
    )


def check_destination(folder: Path) -> None:
    """Saving replaces the whole folder, so it may hold nothing but a model."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    if folder.resolve().is_mount() or not os.access(folder.resolve().parent, os.W_OK):
        raise UserError(
            f"{folder} cannot be replaced, as it is a mount point or its parent is read-only. "
            "Choose a folder inside a writable one."
        )
    if not folder.exists():
        return
    names = {path.name for path in folder.iterdir()} if folder.is_dir() else {folder.name}
    if names and not {MANIFEST, WEIGHTS} <= names <= {MANIFEST, VOCABULARY, WEIGHTS, CARD}:
        raise UserError(f"{folder} holds files that are not a model's. Choose a new or empty folder.")


def _serialise(words: list[str], tensors: dict[str, np.ndarray]) -> dict[str, bytes]:
    return {VOCABULARY: msgspec.json.encode(words), WEIGHTS: safetensors.numpy.save(tensors)}


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _card(manifest: Manifest) -> str:
    scoring = manifest.scoring
    lines = [
        f"# {manifest.task}",
        "",
        f"A gm-worker model ({scoring.architecture}). Serve it with `gm-worker consume --model FOLDER`.",
        "",
        f"- Labels ({'any number' if scoring.thresholds else 'one'} a post): {', '.join(scoring.labels)}",
        f"- Languages: {', '.join(manifest.languages)}",
        *(f"- Dev {name}: {100 * score:.1f}%" for name, score in manifest.dev_scores.items()),
        "",
        "## Sources",
        "",
        *(f"- {source}" for source in manifest.sources),
    ]
    return "\n".join(lines) + "\n"
