"""Pretrained vectors for a vocabulary, from a Hugging Face model's input table or from a file."""

import gzip
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

import numpy as np
import torch
from scipy import sparse

from gmcnn.errors import UserError
from gmcnn.text.characters import CHINESE
from gmcnn.text.encoder import RESERVED_WORDS
from gmcnn.text.negation import NEGATED

MULTILINGUAL_MODEL = "FacebookAI/xlm-roberta-base"  # For the languages that have no base.

_PRINCIPAL_AXES = 512
_SCALE = 0.25
_TABLE_NAMES = ("word_embeddings.weight", "wte.weight", "shared.weight", "embed_tokens.weight", "embeddings")
_FILE_ENDINGS = (".txt", ".vec", ".bin", ".gz", ".word")


def load_vectors(sources: Sequence[str], words: Sequence[str]) -> np.ndarray:
    """[word, dimension]: the sources side by side, with zeros where one cannot give a word."""
    tables = [_load(source, words) for source in sources]
    centred = [table - table.mean(axis=0) * table.any(axis=1, keepdims=True) for table in tables]
    return np.hstack([table / table.std() for table in centred])


def principal_components(vectors: np.ndarray) -> np.ndarray:
    """Unit-length vectors, centred, turned to their principal axes, and scaled to suit a new network."""
    table = torch.nn.functional.normalize(torch.from_numpy(vectors))
    present = table.any(dim=1, keepdim=True)
    table = (table - table.sum(0) / present.sum()) * present
    table = table @ torch.linalg.eigh(table.T @ table).eigenvectors.flip(1)[:, :_PRINCIPAL_AXES]
    return (table / table[present[:, 0]].square().mean().sqrt().clamp(min=1e-6) * _SCALE).numpy()


def _load(source: str, words: Sequence[str]) -> np.ndarray:
    if Path(source).is_file():
        vectors = _from_file(Path(source), words)
    elif source.endswith(_FILE_ENDINGS):
        raise UserError(f"There is no vector file at {source}. Check the path given to --vectors.")
    else:
        vectors = _from_model(source, words)
    if not vectors.any():
        raise UserError(f"{source} has none of the training words. Choose vectors in the data's language.")
    return vectors


@contextmanager
def reaching_the_hub(name: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The hub's client raises its HTTP library's errors as well as its own.
        cause = str(error).strip().partition("\n")[0][:200]
        raise UserError(
            f"Could not get {name} from Hugging Face ({cause}). Check the name and the network, or {remedy}."
        ) from error


def _model_file(model: str, name: str) -> str:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    with reaching_the_hub(model, "train without pretrained vectors: --vectors none"):
        if (Path(model) / name).is_file():
            return str(Path(model) / name)
        cached = try_to_load_from_cache(model, name)
        return cached if isinstance(cached, str) else hf_hub_download(model, name)


def _from_model(model: str, words: Sequence[str]) -> np.ndarray:
    """A word's vector is the mean of its pieces' rows."""
    from safetensors import safe_open
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(_model_file(model, "tokenizer.json"))
    tokenizer.no_padding()
    with safe_open(_model_file(model, "model.safetensors"), "pt") as weights:
        names = [name for name in list(weights.keys()) if name.endswith(_TABLE_NAMES)]
        if not names:
            raise UserError(f"{model} has no table of word embeddings. Give --vectors a text model.")
        table = weights.get_tensor(names[0]).float().numpy()
    ignored = {piece for piece, token in tokenizer.get_added_tokens_decoder().items() if token.special}
    ignored |= {piece for space in ("▁", "Ġ") if (piece := tokenizer.token_to_id(space)) is not None}
    # Each word is cut as it would be inside a sentence: after a space, unless it is Chinese.
    spellings = [word if CHINESE.match(word) else " " + word for word in map(in_words, words)]
    pieces = [
        [
            piece
            for piece, (_, end) in zip(cut.ids, cut.offsets, strict=True)
            if end > 1 and piece not in ignored
        ]
        for cut in tokenizer.encode_batch(
            ["," + spelling for spelling in spellings], add_special_tokens=False
        )
    ]
    counts = np.array([len(row) for row in pieces])
    shares = np.repeat(1 / counts.clip(min=1), counts).astype(np.float32)
    columns = [piece for row in pieces for piece in row]
    return sparse.csr_array((shares, columns, [0, *counts.cumsum()]), shape=(len(words), len(table))) @ table


def in_words(word: str) -> str:
    """Few models have rows for emoji, but all can read an emoji's name."""
    if word in RESERVED_WORDS or word.startswith(NEGATED):
        return ""
    if unicodedata.category(word[0]) == "So":
        return " ".join(unicodedata.name(part, "") for part in word.replace("\u200d", "")).lower()
    return word.strip("[]") or word


def _from_file(path: Path, words: Sequence[str]) -> np.ndarray:
    rows = {word: row for row, word in enumerate(words)}
    found: dict[int, np.ndarray] = {}
    opened = gzip.open(path) if path.suffix == ".gz" else path.open("rb")  # noqa: SIM115
    try:
        with cast(BinaryIO, opened) as file:
            for word, numbers in _binary_entries(file) if ".bin" in path.suffixes else _text_entries(file):
                row = rows.get(word.decode("utf-8-sig", "replace").lower())
                if row is not None and row not in found:
                    found[row] = np.array(numbers, np.float32)
        table = np.stack(list(found.values())) if found else np.zeros((0, 1), np.float32)
    except (ValueError, OSError, EOFError) as error:
        raise UserError(
            f"{path} is not a word2vec or GloVe file ({error}). Each line needs a word and then its "
            "numbers; word2vec's binary form needs a name that ends in .bin."
        ) from error
    vectors = np.zeros((len(words), table.shape[1]), np.float32)
    vectors[list(found)] = table
    return vectors


def _text_entries(file: BinaryIO) -> Iterator[tuple[bytes, list[bytes]]]:
    dimension = 0
    for line in file:
        fields = line.split()
        if len(fields) > 2:  # word2vec's header has two.
            dimension = dimension or len(fields) - 1
            if len(fields) <= dimension:
                raise ValueError("a line is too short")
            yield b" ".join(fields[:-dimension]), fields[-dimension:]


def _binary_entries(file: BinaryIO) -> Iterator[tuple[bytes, np.ndarray]]:
    count, dimension = map(int, file.readline().split())
    for _ in range(count):
        word = bytearray()
        while (byte := file.read(1)) != b" ":
            if not byte:
                raise EOFError("it ends early")
            word += byte
        yield bytes(word.strip()), np.frombuffer(file.read(4 * dimension), "<f4", dimension)
