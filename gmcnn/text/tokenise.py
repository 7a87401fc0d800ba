"""Cuts a batch of posts into tokens: words, numbers, emoticons, emoji and punctuation."""

import hashlib
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numba import uint64

from gmcnn.compiled.jit import inlined, kernel
from gmcnn.compiled.perfect_hash import span_key
from gmcnn.text.characters import CAPITAL, DIGIT, EMOJI, HAN, JOINER, LETTER, PUNCTUATION, character_table
from gmcnn.text.folding import Folded, is_alphanumeric
from gmcnn.text.language_table import LanguageTable, load_language_table
from gmcnn.text.normalise import normalise
from gmcnn.text.packing import Packed
from gmcnn.text.segment import GROUP_CHARACTERS, Dictionary, Lattice, load_dictionary, segment

_LONGEST_EMOTICON = 8
_FIRST_FLAG_LETTER, _LAST_FLAG_LETTER = 0x1F1E6, 0x1F1FF


class Tokens(NamedTuple):
    """Post p has the tokens from offsets[p] to offsets[p + 1]. Starts and ends index `text`."""

    text: Folded
    offsets: np.ndarray
    keys: np.ndarray
    kinds: np.ndarray  # LETTER for a word, EMOJI also for an emoticon, HAN, DIGIT or PUNCTUATION.
    starts: np.ndarray
    ends: np.ndarray

    @classmethod
    def allocate(cls, posts: int, size: int) -> "Tokens":
        """`size` counts the posts' characters, one more for each post, and one at the end."""
        text = Folded(*(np.empty(size, kind) for kind in (np.uint32, np.uint8, np.uint16)))
        columns = (np.empty(size, kind) for kind in (np.uint64, np.uint8, np.uint32, np.uint32))
        return cls(text, np.zeros(posts + 1, np.int64), *columns)

    def spell(self, indices: np.ndarray) -> list[str]:
        codes = self.text.codes.data
        spans = zip(self.starts[indices].tolist(), self.ends[indices].tolist(), strict=True)
        return [str(codes[start:end], "utf-32-le") for start, end in spans]

    def select(self, rows: np.ndarray) -> "Tokens":
        """The tokens of these posts. `rows` must ascend."""
        if len(rows) == len(self.offsets) - 1:
            return self
        chosen = Tokens(self.text, np.zeros(len(rows) + 1, np.int64), *map(np.empty_like, self[2:]))
        _select(self, rows, chosen)
        return chosen

    def distinct(self) -> tuple[np.ndarray, np.ndarray]:
        """The index of each distinct token's first use, and every token's place among those."""
        return np.unique(self.keys[: self.offsets[-1]], return_index=True, return_inverse=True)[1:]

    def by_post(self) -> list[list[str]]:
        words = self.spell(np.arange(self.offsets[-1]))
        return [words[start:end] for start, end in zip(self.offsets, self.offsets[1:], strict=False)]


class Tokeniser:
    def __init__(self, character_rules: np.ndarray) -> None:
        self.table = character_table(character_rules)
        self.dictionary = load_dictionary()
        self.digest = hashlib.sha256(character_rules.tobytes()).hexdigest()  # Equal digests cut alike.

    @cached_property
    def language_table(self) -> LanguageTable:
        return load_language_table(self.table, self.digest)

    def tokenise(self, posts: Packed) -> Tokens:
        size = int((posts.ends - posts.starts).sum()) + len(posts.starts) + 1
        tokens = Tokens.allocate(len(posts.starts), size)
        tokenise_into(posts, self.table, self.dictionary, Lattice.allocate(), tokens)
        return tokens


@kernel
def tokenise_into(
    posts: Packed, table: np.ndarray, dictionary: Dictionary, lattice: Lattice, tokens: Tokens
) -> None:
    base = count = post = 0
    while post < len(posts.starts):
        # Several posts are segmented as one text, so that more cache misses overlap.
        text, first, length = _from(tokens.text, base), post, 0
        while post < len(posts.starts) and length < GROUP_CHARACTERS:
            raw = posts.codes[posts.starts[post] : posts.ends[post]]
            length += normalise(raw, table, _from(text, length)) + 1
            post += 1
            tokens.offsets[post] = length  # Where it ends, until its tokens are counted.
        segment(text, length, dictionary, lattice)
        start = 0
        for member in range(first + 1, post + 1):
            end = tokens.offsets[member]
            count = _cut(text, start, end, lattice, tokens, base, count)
            tokens.offsets[member], start = count, end
        base += length


@kernel
def _select(tokens: Tokens, rows: np.ndarray, chosen: Tokens) -> None:
    count = 0
    for place, post in enumerate(rows):
        for position in range(tokens.offsets[post], tokens.offsets[post + 1]):
            old, new = uint64(position), uint64(count)
            chosen.keys[new], chosen.kinds[new] = tokens.keys[old], tokens.kinds[old]
            chosen.starts[new], chosen.ends[new] = tokens.starts[old], tokens.ends[old]
            count += 1
        chosen.offsets[place + 1] = count


@inlined
def _from(text: Folded, start: int) -> Folded:
    return Folded(text.codes[start:], text.kinds[start:], text.origins[start:])


@inlined
def _cut(text: Folded, at: int, limit: int, lattice: Lattice, tokens: Tokens, base: int, count: int) -> int:
    """Appends one post's tokens, and returns the new count. `text` starts at `base` in the batch."""
    in_hashtag = False
    while at < limit:
        kind = np.int64(text.kinds[uint64(at)])
        if kind < PUNCTUATION:
            in_hashtag = False
            at += 1
            continue
        if kind == HAN:
            size = lattice.word_lengths[uint64(at)]
            key, end, following = lattice.keys[size, uint64(at)], at + size, at + size
        else:
            kind, end, following = _scan(text, at, in_hashtag)
            key = span_key(text.codes, at, end)
            in_hashtag = text.codes[uint64(at)] == ord("#") or (in_hashtag and kind != PUNCTUATION)
        tokens.keys[uint64(count)] = key
        tokens.kinds[uint64(count)] = kind
        tokens.starts[uint64(count)] = base + at
        tokens.ends[uint64(count)] = base + end
        count += 1
        at = following
    return count


@inlined
def _scan(text: Folded, start: int, in_hashtag: bool) -> tuple[int, int, int]:
    """The kind and end of the token at `start`, and where the next one may begin."""
    kind = text.kinds[uint64(start)]
    if is_alphanumeric(kind):
        end = start
        while text.kinds[uint64(end)] == DIGIT:
            end += 1
        if not is_alphanumeric(text.kinds[uint64(end)]):
            return DIGIT, end, end
        end = _word_end(text, end, in_hashtag)
        return LETTER, end, end
    end = _emoji_end(text, start) if kind == EMOJI else _emoticon_end(text, start)
    if end > start:
        return EMOJI, end, end
    while text.codes[uint64(end)] == text.codes[uint64(start)]:
        end += 1
    return PUNCTUATION, min(end, start + 2), end  # "!!!!" is "!!", which is not "!".


@inlined
def _word_end(text: Folded, at: int, in_hashtag: bool) -> int:
    at += 1
    while True:
        kind = text.kinds[uint64(at)]
        if in_hashtag and kind == CAPITAL and text.kinds[at - 1] == LETTER:
            return at
        if not is_alphanumeric(kind) and not (
            text.codes[uint64(at)] == ord("'") and LETTER <= text.kinds[at + 1] <= CAPITAL
        ):
            return at
        at += 1


@inlined
def _emoji_end(text: Folded, start: int) -> int:
    end = start + 1
    if _is_flag_letter(text.codes[start]) and _is_flag_letter(text.codes[end]):
        return end + 1
    while text.kinds[end] == JOINER and (
        text.kinds[end + 1] == EMOJI or 0x2190 <= text.codes[end + 1] <= 0x2BFF
    ):
        end += 2
    return end


@inlined
def _is_flag_letter(code: int) -> bool:
    return _FIRST_FLAG_LETTER <= code <= _LAST_FLAG_LETTER


@inlined
def _emoticon_end(text: Folded, start: int) -> int:
    """The end of [泪], :-) or <3, or `start` where there is none."""
    first, end = text.codes[uint64(start)], start + 1
    if first == ord("["):
        while LETTER <= text.kinds[end] <= HAN and end - start <= _LONGEST_EMOTICON:
            end += 1
        return end + 1 if end > start + 1 and text.codes[end] == ord("]") else start
    if first == ord("<"):
        has_mouth = text.codes[end] == ord("3")
    elif first == ord(":") or first == ord(";") or first == ord("="):
        end += text.codes[end] == ord("-") or text.codes[end] == ord("'")
        mouth = text.codes[end]
        has_mouth = mouth == ord(")") or mouth == ord("(") or mouth == ord("d") or mouth == ord("p")
    else:
        return start
    return end + 1 if has_mouth and not LETTER <= text.kinds[end + 1] <= HAN else start
