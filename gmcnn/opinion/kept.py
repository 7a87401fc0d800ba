"""The teacher as a model's folder keeps it: `teacher/`, which `transformers` can open too."""

import hashlib
from pathlib import Path

import msgspec

from gmcnn.bundle import TEACHER, Bundle
from gmcnn.errors import UserError

CONFIG, HALF_WEIGHTS, TOKENIZER = "config.json", "model.safetensors", "tokenizer.json"
INT8_GRAPH, TUNING = "int8.onnx", "opinion.json"


class Tuning(msgspec.Struct, frozen=True):
    """What training fixed on dev data."""

    max_pieces: int
    sureness: tuple[float, ...]  # Evenly spaced quantiles, from the least sure dev post to the surest.
    fast_scale: float
    teacher_scale: float
    bias: tuple[float, ...]
    # Posts as the teacher's ids, and their logits on a CPU in full precision. A GPU must match them.
    trial_posts: list[list[int]]
    trial_logits: list[list[float]]


def checksum_of(file: Path) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def checked_file(bundle: Bundle, name: str) -> Path:
    if bundle.teacher is None:
        raise UserError(
            f"The model for {bundle.manifest.task} keeps no teacher, so it has no second opinion. "
            "Train it with --teacher NAME --keep-teacher."
        )
    file = bundle.teacher / name
    if not file.is_file() or checksum_of(file) != bundle.manifest.checksums.get(f"{TEACHER}/{name}"):
        raise UserError(f"{file} is missing or damaged. Copy or train the model again.")
    return file
