"""How strongly each common word speaks for each language, from wordfreq's lists."""

from functools import lru_cache
from importlib.metadata import version
from typing import NamedTuple

import numpy as np

from gmcnn.cache import Arrays, cached_arrays
from gmcnn.compiled.lanes import SHORT_LANES
from gmcnn.compiled.perfect_hash import PerfectHash
from gmcnn.text.characters import CODE_MASK, TABLE_SIZE
from gmcnn.text.packing import pack

UNNAMED = "und"  # Any language that is not listed here.
_LATIN = "en es pt fr de it nl id ms fil tr pl vi sv da nb fi is ca ro cs sk sl sh hu lt lv"
_OTHER_SCRIPTS = "ar fa ur he ru uk bg mk el hi bn ta ko"
# A language's place here is its column in the table, and its bit in a set of languages.
LANGUAGES = (*_LATIN.split(), UNNAMED, *_OTHER_SCRIPTS.split(), "zh", "ja")
ENGLISH, OTHER, CHINESE_LANGUAGE, JAPANESE = map(LANGUAGES.index, ("en", UNNAMED, "zh", "ja"))

PLAIN_ENGLISH_SLOTS = 4096

_UNLISTED_FREQUENCY = 2e-7
_UNLISTED_EVIDENCE = 2  # For UNNAMED, from a word that no list has.
_WORDS_IN_OTHER_SCRIPTS = 3000  # Few languages share a script, so their commonest words tell them apart.

# Codes that platforms use, where they are not wordfreq's. Twitter's q codes mark posts with no words.
_ALIASES = {"in": "id", "iw": "he", "tl": "fil", "no": "nb", "nn": "nb", "yue": "zh"}
_ALIASES |= dict.fromkeys(("bs", "hr", "sr"), "sh")
_NO_LANGUAGE = ("", "und", "zxx", "mul", "art", "qam", "qct", "qht", "qme", "qst")


class LanguageTable(NamedTuple):
    words: PerfectHash  # To rows of `evidence`. Row 0 is for a word that no list has.
    evidence: np.ndarray  # [row, language]: the log of how much commoner it is than an unlisted word.
    plain_english: (
        np.ndarray
    )  # Keys of common words that speak most for English, each at its key's remainder.


@lru_cache(maxsize=1024)
def column_of(code: str | None) -> int:
    """The column for a code such as "en" or "zh-CN", or -1 where it names no language."""
    name = (code or "").strip().lower().replace("_", "-").partition("-")[0]
    if name in _NO_LANGUAGE:
        return -1
    name = _ALIASES.get(name, name)
    return LANGUAGES.index(name) if name in LANGUAGES else OTHER


def load_language_table(characters: np.ndarray, digest: str) -> LanguageTable:
    """For the words as a table of `characters` folds them. `digest` names that table."""
    name = f"languages-{version('wordfreq')}-{digest[:16]}"
    arrays = cached_arrays(name, lambda: _compile(characters))
    return LanguageTable(PerfectHash.from_arrays(arrays), arrays["evidence"], arrays["plain_english"])


def _compile(characters: np.ndarray) -> Arrays:
    lists = [_word_evidence(column, characters) for column in range(CHINESE_LANGUAGE) if column != OTHER]
    keys, columns, values = map(np.concatenate, zip(*lists, strict=True))
    keys, words = np.unique(keys, return_inverse=True)
    # Most words are in one list, so far fewer rows than words differ. A sum of random marks finds them.
    marks = np.random.default_rng(0).integers(1 << 48, size=(SHORT_LANES, values.max() + 1))
    _, rows = np.unique(np.bincount(words, marks[columns, values]), return_inverse=True)
    evidence = np.zeros((rows.max() + 2, SHORT_LANES), np.int8)
    evidence[rows[words] + 1, columns] = values
    evidence[:, OTHER] = evidence.max(axis=1) // 3  # Unrelated languages share short words by chance.
    evidence[0, OTHER] = _UNLISTED_EVIDENCE
    english = (evidence[:, ENGLISH] * (evidence[:, ENGLISH] > evidence[:, ENGLISH + 1 :].max(axis=1)))[
        rows + 1
    ]
    commonest_last = keys[np.argsort(english, kind="stable")[-PLAIN_ENGLISH_SLOTS:]]
    plain_english = np.zeros(PLAIN_ENGLISH_SLOTS, np.uint64)
    plain_english[commonest_last % PLAIN_ENGLISH_SLOTS] = commonest_last
    return {
        **PerfectHash.build(keys, rows + 1)._asdict(),
        "evidence": evidence,
        "plain_english": plain_english,
    }


def _word_evidence(column: int, characters: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    import wordfreq

    # Read directly, as wordfreq's other calls keep every list in memory.
    bands = wordfreq.read_cBpack(wordfreq.available_languages("small")[LANGUAGES[column]])
    words = [word for band in bands for word in band]
    frequencies = np.repeat([wordfreq.cB_to_freq(-band) for band in range(len(bands))], list(map(len, bands)))
    if column > OTHER:  # A word's first letter stands in for a word that is not listed.
        words, frequencies = words[:_WORDS_IN_OTHER_SCRIPTS], frequencies[:_WORDS_IN_OTHER_SCRIPTS]
        words, frequencies = words + [word[0] for word in words], np.tile(frequencies, 2)
    packed = pack(words)
    folded = packed._replace(codes=characters[packed.codes.clip(max=TABLE_SIZE - 1)] & CODE_MASK)
    keys, places = np.unique(folded.keys(), return_inverse=True)
    values = np.rint(np.log1p(np.bincount(places, frequencies) / _UNLISTED_FREQUENCY))
    return keys, np.full(len(keys), column, np.int8), values.astype(np.int8)
