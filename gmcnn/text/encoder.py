"""Tokens to vocabulary ids."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple
from weakref import WeakValueDictionary

import msgspec
import numpy as np
from numba import uint64

from gmcnn.compiled.jit import inlined, kernel
from gmcnn.compiled.perfect_hash import PerfectHash, find, span_key
from gmcnn.text.characters import DIGIT, LETTER, PUNCTUATION
from gmcnn.text.disguises import rejoin
from gmcnn.text.homophones import Sounds, read_by_sound
from gmcnn.text.lexicon import STOP_WORD_FLAG, Lexicon
from gmcnn.text.negation import Roles, mark
from gmcnn.text.packing import Packed, pack
from gmcnn.text.resolver import Resolver
from gmcnn.text.respelling import LONGEST_RESOLVED, Drafts
from gmcnn.text.tokenise import Tokeniser, Tokens
from gmcnn.text.versions import text_versions

# Every vocabulary starts with these, which no token can spell. EDGE stands beyond each end of a post.
RESERVED_WORDS = ("<edge>", "<unknown>", "<number>")
EDGE, UNKNOWN, NUMBER = range(3)


class TextSettings(msgspec.Struct, frozen=True):
    unit: Literal["word", "character"] = "word"
    stop_words: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()  # Names of groups of people, which the model reads as one word.


class Encoded(NamedTuple):
    """Post p has the ids from offsets[p] to offsets[p + 1]."""

    ids: np.ndarray
    offsets: np.ndarray
    known_words: np.ndarray  # Per post. Punctuation and reserved ids are not words.

    def in_parts(self, size: int = 10_000) -> Iterator["Encoded"]:
        """For work whose arrays are many times the size of the ids. There is always at least one part."""
        count = len(self.known_words)
        return (
            self.select(np.arange(start, min(start + size, count))) for start in range(0, count or 1, size)
        )

    def select(self, rows: np.ndarray) -> "Encoded":
        lengths = np.diff(self.offsets)[rows]
        offsets = np.concatenate([[0], lengths.cumsum()])
        positions = np.repeat(self.offsets[rows] - offsets[:-1], lengths) + np.arange(offsets[-1])
        return Encoded(self.ids[positions], offsets, self.known_words[rows])


class Found(NamedTuple):
    """What a look-up gives, which is the same for all encoders with one digest."""

    encoded: Encoded
    sources: np.ndarray  # The token that each id came from.
    token_count: int
    unknown_count: int


_by_digest: WeakValueDictionary[str, "Encoder"] = WeakValueDictionary()  # So that they share their tables.


class Encoder:
    """Threads may share it."""

    def __init__(self, words: Sequence[str], character_rules: np.ndarray, settings: TextSettings) -> None:
        self.tokeniser = Tokeniser(character_rules)
        self.token_count = self.unknown_count = 0
        shared = (words, self.tokeniser.digest, settings.unit, settings.stop_words, text_versions())
        self.digest = hashlib.sha256(msgspec.json.encode(shared)).hexdigest()
        self.marking = hash(settings.groups)  # With the same digest and marking, a post gets the same ids.
        self._by_character = settings.unit == "character"
        self.lexicon: Lexicon
        self.sounds: Sounds
        if twin := _by_digest.get(self.digest):
            self.lexicon, self.sounds = twin.lexicon, twin.sounds
        else:
            keys = pack(words).keys()
            entries = np.arange(len(words)) + STOP_WORD_FLAG * np.isin(keys, pack(settings.stop_words).keys())
            self.lexicon = Lexicon.build(words, PerfectHash.build(keys[1:], entries[1:]))
            self.sounds = Sounds.build(words)
            _by_digest[self.digest] = self
        self.resolver = Resolver(self.lexicon, len(words))
        self.roles = Roles.build(words, settings.groups)

    def encode(self, posts: Packed) -> Encoded:
        return self.encode_tokens(self.tokeniser.tokenise(posts))[0]

    def encode_tokens(self, tokens: Tokens) -> tuple[Encoded, np.ndarray]:
        """Also returns the token that each id came from."""
        found = self.look_up(tokens)
        self.count(found)
        return self.mark(found), found.sources

    def count(self, found: Found) -> None:
        self.token_count += found.token_count
        self.unknown_count += found.unknown_count

    def mark(self, found: Found) -> Encoded:
        """The ids as this model reads them, with negated words and groups marked."""
        encoded = found.encoded._replace(ids=found.encoded.ids.copy())
        mark(encoded.ids, encoded.offsets, self.roles)
        return encoded

    def look_up(self, tokens: Tokens) -> Found:
        count = int(tokens.offsets[-1])
        entries, unknown = np.zeros(count, np.int32), np.empty(count, np.int64)
        found = 0
        if not self._by_character:
            found = find_entries(tokens, self.lexicon, self.sounds, Drafts.allocate(), entries, unknown)
        unknown = unknown[:found]
        answers = self.resolver.answer(tokens, unknown)
        size = len(tokens.keys) + count + answers.size
        known_words = np.zeros(len(tokens.offsets) - 1, np.int32)
        encoded = Encoded(np.empty(size, np.int32), np.zeros_like(tokens.offsets), known_words)
        sources = np.empty(size, np.int32)
        total = expand(
            tokens, self.lexicon.vocabulary, entries, answers, self._by_character, encoded, sources
        )
        encoded = encoded._replace(ids=encoded.ids[:total])
        return Found(encoded, sources[:total], count, count - int(np.count_nonzero(entries)))


@inlined
def _is_resolvable(tokens: Tokens, token: int) -> bool:
    return tokens.kinds[token] == LETTER and tokens.ends[token] - tokens.starts[token] <= LONGEST_RESOLVED


@kernel
def find_entries(
    tokens: Tokens, lexicon: Lexicon, sounds: Sounds, drafts: Drafts, entries: np.ndarray, unknown: np.ndarray
) -> int:
    """Looks each token up, sees through disguises, and lists those for the resolver. Returns their count."""
    for token in range(len(entries)):
        entries[token] = find(lexicon.vocabulary, tokens.keys[token])
    rejoin(tokens, lexicon, drafts, entries)
    if len(sounds.ids) > 1:
        read_by_sound(tokens, sounds, lexicon, entries)
    count = 0
    for token in range(len(entries)):
        if entries[token] == 0 and _is_resolvable(tokens, token):
            unknown[count] = token
            count += 1
    return count


@kernel
def expand(
    tokens: Tokens,
    table: PerfectHash,
    entries: np.ndarray,
    answers: np.ndarray,
    by_character: bool,
    encoded: Encoded,
    sources: np.ndarray,
) -> int:
    ids = encoded.ids
    count = answered = 0
    for post in range(len(encoded.known_words)):
        known = 0
        for position in range(tokens.offsets[post], tokens.offsets[post + 1]):
            token = uint64(position)
            entry, kind = entries[token], tokens.kinds[token]
            if entry >= STOP_WORD_FLAG:
                continue
            if entry:
                ids[uint64(count)], sources[uint64(count)] = entry, position
                count += 1
                known += kind != PUNCTUATION
                continue
            first = count
            if by_character or not LETTER <= kind <= DIGIT:
                count = _spell_out(tokens, position, table, ids, count)
            elif _is_resolvable(tokens, position):
                for part in answers[answered]:
                    ids[count] = part
                    count += part != 0
                answered += 1
            known += count > first and kind != PUNCTUATION
            if count == first or (by_character and kind == LETTER):  # A character model sees word ends.
                ids[count] = NUMBER if kind == DIGIT else UNKNOWN
                count += 1
            for index in range(first, count):
                sources[index] = position
        encoded.offsets[post + 1] = count
        encoded.known_words[post] = known
    return count


@inlined
def _spell_out(tokens: Tokens, token: int, table: PerfectHash, ids: np.ndarray, count: int) -> int:
    """Appends the ids of the token's known characters."""
    for at in range(tokens.starts[token], tokens.ends[token]):
        entry = find(table, span_key(tokens.text.codes, at, at + 1))
        ids[count] = entry
        count += 0 < entry < STOP_WORD_FLAG
    return count
