"""What a network starts from: its words, their vectors, and a base where the package has one."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy import sparse

from gmcnn.bundle import BASES, Bundle
from gmcnn.models.registry import Architecture
from gmcnn.text.characters import CHINESE, build_character_rules
from gmcnn.text.encoder import Encoder, TextSettings
from gmcnn.text.negation import NEGATED, plain_ids
from gmcnn.text.packing import pack
from gmcnn.text.tokenise import Tokeniser
from gmcnn.training import vocabulary
from gmcnn.training.settings import TrainSettings
from gmcnn.training.vectors import MULTILINGUAL_MODEL, load_vectors, principal_components

_MIXED = 0.2  # With this share of posts in the other language, its words matter more than one base's layers.


class Start(NamedTuple):
    words: list[str]
    vectors: np.ndarray | None = None  # [word, dimension]
    plains: np.ndarray | None = None  # negation.plain_ids, unless the twins have vectors of their own.
    known: np.ndarray | None = None  # The words whose vectors were learnt, not guessed.
    base: Bundle | None = None  # Where the whole network starts as this one's.
    credits: tuple[str, ...] = ()


def choose_start(
    texts: Sequence[str],
    languages: Sequence[str],
    architecture: Architecture,
    settings: TrainSettings,
    slang: Sequence[str] = (),
) -> Start:
    """`slang` words come after the labelled posts' own, and before those that are only common elsewhere."""
    tokeniser, size = Tokeniser(build_character_rules()), settings.vocabulary_size
    if architecture.unit == "character":
        return Start(vocabulary.choose_characters(texts, tokeniser, size=size))
    if settings.vectors == "none" or not architecture.uses_vectors:
        words = vocabulary.with_twins(
            vocabulary.choose_words(texts, tokeniser, size=size, general=slang), texts
        )
        return Start(words, plains=plain_ids(words))
    if settings.vectors == "auto" and (BASES / languages[0]).is_dir():
        is_mixed = {"zh", "en"} <= {*languages} and _MIXED < np.mean([*map(_has_chinese, texts)]) < 1 - _MIXED
        bases = [Bundle.load(BASES / language) for language in (("zh", "en") if is_mixed else languages[:1])]
        return _from_bases(
            bases, _words_with_bases(bases, texts, slang, tokeniser, size), architecture, settings
        )
    source = MULTILINGUAL_MODEL if settings.vectors == "auto" else settings.vectors
    general = [*slang, *vocabulary.general_words(languages, tokeniser, size=size)]
    words = vocabulary.with_twins(
        vocabulary.choose_words(texts, tokeniser, size=size, general=general), texts
    )
    vectors = load_vectors([source], words)
    credits = (f"Vectors: {source}", vocabulary.GENERAL_WORDS_CREDIT)
    return Start(
        words, principal_components(vectors), plain_ids(words), np.abs(vectors).max(axis=1) > 0, None, credits
    )


def _has_chinese(text: str) -> bool:
    return bool(CHINESE.search(text))


def _words_with_bases(
    bases: list[Bundle], texts: Sequence[str], slang: Sequence[str], tokeniser: Tokeniser, size: int
) -> list[str]:
    """The training posts' own words have the first claim to `size`, then emoji. The bases' order stays."""
    ranked = dict.fromkeys(
        chain(*zip(*(base.words for base in bases), strict=False), *(b.words for b in bases))
    )
    plain = [word for word in ranked if not word.startswith(NEGATED)]
    general = [*slang, *sorted(plain, key=str.isalnum)]
    kept = dict.fromkeys(vocabulary.choose_words(texts, tokeniser, size=size, general=general))
    twins = [word for word in ranked if word.startswith(NEGATED) and word[1:] in kept]
    return list(dict.fromkeys(chain((word for word in plain if word in kept), kept, twins)))


def _from_bases(
    bases: list[Bundle], words: list[str], architecture: Architecture, settings: TrainSettings
) -> Start:
    """A network of the base's own shape starts as the base. Any other takes only its vectors."""
    tables, known = zip(*(rows_from(base, words) for base in bases), strict=True)
    credits = tuple(
        f"Base ({base.manifest.languages[0]}, {base.fingerprint[:8]}): {source}"
        for base in bases
        for source in base.manifest.sources
    )
    scoring, shape = bases[0].manifest.scoring, architecture.settings_with(settings.network)
    fits = scoring.architecture == settings.arch and all(
        scoring.network.get(name) == value for name, value in shape.items() if name != "dropout"
    )
    if fits and len(bases) == 1 and settings.channels != "multichannel":
        return Start(words, tables[0], None, known[0], bases[0], credits)
    return Start(
        words, principal_components(np.hstack(tables)), None, np.stack(known).max(axis=0), None, credits
    )


def rows_from(base: Bundle, words: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Each word's row, and whether the base has it. One that it lacks gets the mean of its parts' rows."""
    table, ids = base.tensor("network.embedding.weight"), {word: row for row, word in enumerate(base.words)}
    places = np.array([ids.get(word, -1) for word in words])
    rows, new = table[places], np.flatnonzero(places < 0)
    parts = Encoder(base.words, base.tensor("characters"), TextSettings()).encode(
        pack([words[n] for n in new])
    )
    counts = np.diff(parts.offsets)
    shares = np.repeat(1 / counts.clip(min=1), counts)
    rows[new] = sparse.csr_array((shares, parts.ids, parts.offsets), (len(new), len(table))) @ table
    return rows, places >= 0
