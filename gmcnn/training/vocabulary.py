"""Chooses a model's words."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np

from gmcnn.text.characters import DIGIT, EMOJI, HAN, build_character_rules
from gmcnn.text.encoder import RESERVED_WORDS, Encoder, TextSettings
from gmcnn.text.negation import NEGATED
from gmcnn.text.packing import MAX_CHARACTERS, pack
from gmcnn.text.respelling import LONGEST_RESOLVED
from gmcnn.text.tokenise import Tokeniser

GENERAL_WORDS_CREDIT = "Common words: wordfreq, by Robyn Speer (CC BY-SA 4.0)"

# An e-mail address, five digits or more with any letters that touch them, or seven digits in groups.
_IDENTIFIER = re.compile(
    r"(?<![\w.+%-])[\w.+%-]+@[\w-]+(?:\.[\w-]+)+"
    r"|(?<![a-z\d])(?:[a-z]*\d){5}[a-z\d]*"
    r"|\d(?:[ .()-]{0,2}\d){6,}",
    re.ASCII | re.IGNORECASE,
)
_COMMON_EMOJI = [
    range(0x1F600, 0x1F650),
    range(0x1F910, 0x1F930),
    range(0x1F970, 0x1F97B),
    range(0x1F446, 0x1F450),
]


def without_identifiers(text: str) -> str:
    """Blanks whatever may be an e-mail address, a phone number or an identity number."""
    plain, found = _IDENTIFIER.subn(" ", unicodedata.normalize("NFKC", text[:MAX_CHARACTERS]))
    return plain if found else text


def count_tokens(texts: Sequence[str], tokeniser: Tokeniser) -> tuple[Counter[str], Counter[str]]:
    """How often each token occurs, and each character that an unknown token would be spelled in.

    Identifiers are not counted, so that no model keeps them.
    """
    words: Counter[str] = Counter()
    characters: Counter[str] = Counter()
    for start in range(0, len(texts), 50_000):
        tokens = tokeniser.tokenise(
            pack([without_identifiers(text) for text in texts[start : start + 50_000]])
        )
        firsts, places = tokens.distinct()
        counts = np.bincount(places).tolist()
        for word, kind, count in zip(tokens.spell(firsts), tokens.kinds[firsts], counts, strict=True):
            if len(word) <= LONGEST_RESOLVED and not (kind == DIGIT and count < 5):
                words[word] += count
            if kind in (HAN, EMOJI):
                characters.update(dict.fromkeys(word, count))
    return words, characters


def choose_words(
    texts: Sequence[str], tokeniser: Tokeniser, *, size: int, general: Iterable[str] = ()
) -> list[str]:
    """The words that training sees twice, commonest first, then `general` words while there is room."""
    counts, characters = count_tokens(texts, tokeniser)
    for character, count in characters.items():
        counts[character] += min(count, 5)
    seen_twice = [word for word, count in counts.most_common() if count >= 2]
    # A tiny training set needs the words that it sees once, too.
    seen_once = counts if len(seen_twice) < 500 else ()
    return list(dict.fromkeys(chain(RESERVED_WORDS, seen_twice, seen_once, general)))[:size]


def with_twins(words: list[str], texts: Sequence[str]) -> list[str]:
    """Adds a negated twin for each word that the posts negate twice."""
    twins = [NEGATED + word for word in words if word.isalpha()]
    ids = Encoder([*words, *twins], build_character_rules(), TextSettings()).encode(pack(texts)).ids
    counts = np.bincount(ids, minlength=len(words) + len(twins))[len(words) :]
    return [*words, *(twin for twin, count in zip(twins, counts, strict=True) if count >= 2)]


def choose_characters(texts: Sequence[str], tokeniser: Tokeniser, *, size: int) -> list[str]:
    counts: Counter[str] = Counter()
    for word, count in count_tokens(texts, tokeniser)[0].items():
        counts.update(dict.fromkeys(word, count))
    return [*RESERVED_WORDS, *(character for character, _ in counts.most_common())][:size]


def general_words(languages: Sequence[str], tokeniser: Tokeniser, *, size: int) -> list[str]:
    """Common words and emoji, as the tokeniser would cut them, with the languages taking turns."""
    import wordfreq

    emoji = [chr(code) for code in chain(*_COMMON_EMOJI)]
    lists = [wordfreq.top_n_list(language, size) for language in languages if language != "und"]
    posts = tokeniser.tokenise(pack([*emoji, *chain(*zip(*lists, strict=False))])).by_post()
    return [word for word in chain(*posts) if not word.isdigit()]
