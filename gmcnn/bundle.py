"""The model folder: JSON and safetensors, with no code in it."""

import hashlib
import os
import shutil
import tempfile
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from types import EllipsisType
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy

from gmcnn.errors import UserError
from gmcnn.text.encoder import TextSettings
from gmcnn.text.segment import dictionary_digest
from gmcnn.text.tokenise import Tokeniser
from gmcnn.text.versions import text_versions

FORMAT_VERSION = 2
MANIFEST, VOCABULARY, WEIGHTS, CARD = "model.json", "vocabulary.json", "weights.safetensors", "README.md"
BASE_WEIGHTS = f"base/{WEIGHTS}"  # Among the checksums of a starter.
TEACHER = "teacher"  # The folder of a kept teacher, which is read only for a second opinion.
SHOWN_DIGITS = 8  # Of a fingerprint, in tags and logs.
STARTERS, BASES = (Path(__file__).parent / name for name in ("starters", "bases"))
DEFAULT_STARTERS = ("twitter-sentiment", "weibo-emotion", "weibo-sentiment")

Tensors = dict[str, np.ndarray]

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
    dev_data: str = ""  # What the dev scores were measured on.
    notes: tuple[str, ...] = ()  # More lines for the card.
    sources: tuple[str, ...] = ()
    training: dict[str, Any] = {}
    checksums: dict[str, str] = {}
    # Only in a starter, whose folder holds what it does not share with this base of the package.
    base: str | None = None


class _Version(msgspec.Struct):
    format_version: int


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    words: list[str]
    tensors: dict[str, np.ndarray]
    teacher: Path | None = None  # Where a kept teacher's files are. The manifest has their checksums.
    starter: str | None = None  # Its name, if it is one of the package's.

    @classmethod
    def assemble(
        cls, manifest: Manifest, words: list[str], tensors: Tensors, *, kept: Tensors | None = None
    ) -> "Bundle":
        """Rounds the embeddings to int8, as they are stored, so a model scores the same once saved.

        `kept` are another bundle's stored tensors, for all that `tensors` lack.
        """
        stored = (kept or {}) | {
            name: np.require(tensor, requirements="C") for name, tensor in tensors.items()
        }
        for name, table in tensors.items():
            if name.endswith("embedding.weight"):
                scales = np.maximum(np.abs(table).max(axis=1, keepdims=True), 1e-12) / 127
                stored[name], stored[name + _ROW_SCALES] = np.rint(table / scales).astype(np.int8), scales
        return cls(_describing(manifest, _serialise(words, stored)), words, stored)

    def tensor(self, name: str, rows: slice | EllipsisType = ...) -> np.ndarray:
        stored, scales = self.tensors[name], self.tensors.get(name + _ROW_SCALES)
        return stored[rows] if scales is None else stored[rows] * scales[rows]

    @cached_property
    def fingerprint(self) -> str:
        """Changes with anything that affects a score."""
        parts = (self.manifest.scoring, self.manifest.checksums, text_versions())
        return _checksum(msgspec.json.encode(parts, order="sorted"))

    def save(self, folder: Path) -> None:
        """Writes the whole model aside and renames it into place, so that no reader sees half of one."""
        check_destination(folder)
        folder = folder.resolve()
        files = _serialise(self.words, self.tensors)
        files |= manifest_and_card(_describing(self.manifest, files))
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=f".{folder.name}-") as scratch:
            draft = Path(scratch) / "new"
            draft.mkdir()
            for name, content in files.items():
                with (draft / name).open("wb") as file:
                    file.write(content)
                    file.flush()
                    os.fsync(file.fileno())
            if self.teacher:
                # Without their modes, as safetensors writes a file that only its owner can read.
                shutil.copytree(self.teacher, draft / TEACHER, copy_function=shutil.copyfile)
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
            shared = BASES / manifest.base if manifest.base else None
            words = _read_checked((shared or folder) / VOCABULARY, manifest.checksums.get(VOCABULARY))
            tensors = safetensors.numpy.load(_read_checked(folder / WEIGHTS, manifest.checksums.get(WEIGHTS)))
            if shared:
                network = _read_checked(shared / WEIGHTS, manifest.checksums.get(BASE_WEIGHTS))
                tensors = safetensors.numpy.load(network) | tensors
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
        teacher = folder / TEACHER if keeps_teacher(manifest) else None
        starter = folder.name if folder.parent == STARTERS.resolve() else None
        return cls(manifest, msgspec.json.decode(words, type=list[str]), tensors, teacher, starter)


@cache
def default_tokeniser() -> Tokeniser:
    """The starters' own, for work that has no model and may not have training's packages."""
    with safetensors.safe_open(BASES / "en" / WEIGHTS, "numpy") as weights:
        return Tokeniser(weights.get_tensor("characters"))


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
    if names and not {MANIFEST, WEIGHTS} <= names <= {MANIFEST, VOCABULARY, WEIGHTS, CARD, TEACHER}:
        raise UserError(f"{folder} holds files that are not a model's. Choose a new or empty folder.")


def keeps_teacher(manifest: Manifest) -> bool:
    return any(name.startswith(f"{TEACHER}/") for name in manifest.checksums)


def _serialise(words: list[str], tensors: dict[str, np.ndarray]) -> dict[str, bytes]:
    return {VOCABULARY: msgspec.json.encode(words), WEIGHTS: safetensors.numpy.save(tensors)}


def _describing(manifest: Manifest, files: dict[str, bytes]) -> Manifest:
    checksums = {name: checksum for name, checksum in manifest.checksums.items() if name != BASE_WEIGHTS}
    checksums |= {name: _checksum(content) for name, content in files.items()}
    return msgspec.structs.replace(manifest, checksums=checksums, base=None)


def _read_checked(file: Path, checksum: str | None) -> bytes:
    if _checksum(content := file.read_bytes()) != checksum:
        raise ValueError(f"{file.name} does not match its checksum")
    return content


def manifest_and_card(manifest: Manifest) -> dict[str, bytes]:
    return {
        MANIFEST: msgspec.json.format(msgspec.json.encode(manifest)) + b"\n",
        CARD: _card(manifest).encode(),
    }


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
        *([f"- Dev scores are on {manifest.dev_data}"] if manifest.dev_data else []),
        *(f"- Dev {name}: {100 * score:.1f}%" for name, score in manifest.dev_scores.items()),
        *(f"- {note}" for note in manifest.notes),
        *(["- It keeps its teacher, for `--second-opinion SHARE`."] if keeps_teacher(manifest) else []),
        "",
        "## Sources",
        "",
        *(f"- {source}" for source in manifest.sources),
    ]
    return "\n".join(lines) + "\n"
