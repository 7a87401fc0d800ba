"""What each code point folds to, and its kind.

The table is built from unicodedata and OpenCC when a model is trained, and is stored with the
model. Serving therefore reads text the same way under any version of Python.
"""

import re
import sys
import unicodedata
from functools import cache

import numpy as np

from gmcnn.cache import cached_arrays, read_only
from gmcnn.compiled.jit import inlined

# Kinds from LETTER on can spell a word. LETTER to DIGIT join into one token.
DROPPED, SPACE, JOINER, PUNCTUATION, LETTER, CAPITAL, DIGIT, HAN, EMOJI = range(9)

KIND_SHIFT = 24
CODE_MASK = (1 << KIND_SHIFT) - 1
TABLE_SIZE = 0x32400  # Beyond lie only tags, variation selectors and private use, which are dropped.

# The one definition of a Chinese character: Unicode's blocks of ideographs.
_CHINESE_BLOCKS = ((0x3400, 0x4DBF), (0x4E00, 0x9FFF), (0xF900, 0xFAFF), (0x20000, 0x3FFFF))
FIRST_CHINESE = _CHINESE_BLOCKS[0][0]
CHINESE_RANGES = "".join(f"{first:c}-{last:c}" for first, last in _CHINESE_BLOCKS)  # For a regex's [].
CHINESE = re.compile(f"[{CHINESE_RANGES}]+")

_PLAIN_FORMS = dict(zip("‘’ʼ`´“”「」–—―", "'''''\"\"\"\"---", strict=True))


@inlined
def is_chinese(code: int) -> bool:
    found = False
    for first, last in _CHINESE_BLOCKS:
        found |= first <= code <= last
    return found


@cache
def build_character_rules() -> np.ndarray:
    """The table in its stored form: rows of (first code point, kind, distance to the folded code)."""
    import opencc

    def build() -> dict[str, np.ndarray]:
        simplify = opencc.OpenCC("t2s").convert
        rules: list[tuple[int, int, int]] = []
        for code in range(TABLE_SIZE):
            folded = _fold(chr(code))
            kind = _kind(folded, capital=chr(code).isupper())
            if kind == HAN:
                folded = simplify(simplify(folded))[0]
            rule = (kind, ord(folded) - code)
            if not rules or rules[-1][1:] != rule:
                rules.append((code, *rule))
        return {"rules": np.array(rules, np.int32)}

    name = f"characters-{sys.implementation.cache_tag}-{opencc.__version__}"
    return cached_arrays(name, build)["rules"]


def character_table(rules: np.ndarray) -> np.ndarray:
    """For each code point, its kind above KIND_SHIFT and its folded code below."""
    entries = np.repeat((rules[:, 1] << KIND_SHIFT) + rules[:, 2], np.diff(rules[:, 0], append=TABLE_SIZE))
    table = (entries + np.arange(TABLE_SIZE)).astype(np.uint32)
    table[table >> KIND_SHIFT == SPACE] = SPACE << KIND_SHIFT | ord(" ")
    table[-1] = DROPPED  # It stands for all that lie beyond.
    return read_only(table)


def _fold(character: str) -> str:
    compatible = unicodedata.normalize("NFKC", character)
    if len(compatible) == 1:
        character = compatible
    character = character.lower()[0]
    base, *marks = list(unicodedata.normalize("NFD", character))
    if marks and base.isalpha() and all(map(_is_accent, marks)):
        character = base
    return _PLAIN_FORMS.get(character, character)


def _is_accent(character: str) -> bool:
    return 0x300 <= ord(character) <= 0x36F


def _kind(character: str, *, capital: bool) -> int:
    code, category = ord(character), unicodedata.category(character)
    is_skin_tone = 0x1F3FB <= code <= 0x1F3FF
    if character == "\u200d":
        return JOINER
    if category in ("Cf", "Cs", "Me") or _is_accent(character) or is_skin_tone or 0xFE00 <= code <= 0xFE0F:
        return DROPPED
    if 0x1F000 <= code <= 0x1FAFF or 0x2600 <= code <= 0x27BF or 0x231A <= code <= 0x23FA or code == 0x2B50:
        return EMOJI
    if category[0] in "ZC" or character == "\ufffd":
        return SPACE
    if CHINESE.match(character):
        return HAN
    if category == "Nd":
        return DIGIT
    if category[0] in "LM":
        return CAPITAL if capital else LETTER
    return PUNCTUATION
