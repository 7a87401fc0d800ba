"""One text to its tag in a single compiled call, with every array allocated beforehand.

A batch goes through the same kernels one call at a time. That costs nothing beside thousands of posts, and
many times the work of one.
"""

from typing import Any, NamedTuple

import numpy as np

from gmcnn.compiled.jit import kernel
from gmcnn.compiled.pinned import Pinned, unpin
from gmcnn.engines import cpu, cpu_memory, probabilities
from gmcnn.engines.tables import ConvolutionTables
from gmcnn.text import encoder as encoding
from gmcnn.text import identify, languages, negation, resolver, tokenise
from gmcnn.text.encoder import Encoded, Encoder
from gmcnn.text.homophones import Sounds
from gmcnn.text.language_table import LanguageTable
from gmcnn.text.lexicon import Lexicon
from gmcnn.text.packing import MAX_CHARACTERS, Packed
from gmcnn.text.respelling import MAX_PARTS, Drafts
from gmcnn.text.segment import Dictionary, Lattice
from gmcnn.text.tokenise import Tokens

_MOST_TOKENS = MAX_CHARACTERS + 2
_MOST_IDS = _MOST_TOKENS * (MAX_PARTS + 2)


class _Model(NamedTuple):
    characters: np.ndarray
    dictionary: Dictionary
    language_table: LanguageTable
    language_set: int
    lexicon: Lexicon
    sounds: Sounds
    answers: tuple[np.ndarray, np.ndarray]
    roles: negation.Roles
    convolution: ConvolutionTables
    memory: cpu_memory.MemoryTables


class _Space(NamedTuple):
    post: Packed
    lattice: Lattice
    tokens: Tokens
    stated: np.ndarray
    judging: identify.Scratch
    parts: identify.Parts
    fits: np.ndarray
    drafts: Drafts
    entries: np.ndarray
    unknown: np.ndarray
    answers: np.ndarray
    worked_out: np.ndarray
    encoded: Encoded
    sources: np.ndarray
    convolving: cpu.ConvolutionScratch
    remembering: cpu_memory.MemoryScratch
    logits: np.ndarray
    scores: np.ndarray
    floors: np.ndarray
    remaining: np.ndarray
    picks: np.ndarray


class SingleTagger:
    """For a model that reads words, has a memory branch and gives one label. Threads take turns."""

    def __init__(self, encoder: Encoder, engine: cpu.CpuEngine, language_set: int) -> None:
        assert engine.memory is not None
        tokeniser, memory, labels = encoder.tokeniser, engine.memory.tables, len(engine.tables.bias)
        model = _Model(
            tokeniser.table,
            tokeniser.dictionary,
            tokeniser.language_table,
            language_set,
            encoder.lexicon,
            encoder.sounds,
            encoder.resolver.cache,
            encoder.roles,
            engine.tables,
            memory,
        )
        self._text = np.zeros(1, f"U{MAX_CHARACTERS}")  # Storing a string here cuts it and makes it UTF-32.
        space = _Space(
            Packed(self._text.view(np.uint32), np.zeros(1, np.int64), np.zeros(1, np.int64)),
            Lattice.allocate(),
            Tokens.allocate(1, _MOST_TOKENS),
            np.full(1, -1, np.int8),
            identify.Scratch.allocate(1, _MOST_TOKENS),
            identify.Parts.allocate(1),
            np.empty(1, np.int32),
            Drafts.allocate(),
            np.empty(_MOST_TOKENS, np.int32),
            np.empty(_MOST_TOKENS, np.int64),
            np.empty((_MOST_TOKENS, MAX_PARTS), np.int32),
            np.empty(_MOST_TOKENS, resolver.ANSWER),
            Encoded(np.empty(_MOST_IDS, np.int32), np.zeros(2, np.int64), np.zeros(1, np.int32)),
            np.empty(_MOST_IDS, np.int32),
            cpu.ConvolutionScratch.allocate(engine.tables, 1, _MOST_IDS),
            cpu_memory.MemoryScratch.allocate(memory, _MOST_IDS),
            logits=np.empty((1, labels), np.float32),
            scores=np.empty((1, labels), np.float32),
            floors=np.zeros(labels, np.float32),
            remaining=np.empty(labels, np.float32),
            picks=np.empty((1, 1), np.int64),
        )
        self._lock, self._pinned = encoder.resolver.lock, Pinned(_tag, (model, space))

    def pick(self, text: str) -> int:
        """As `pick_labels` gives it."""
        with self._lock:
            self._text[0] = text
            return self._pinned.call(None, self._pinned.copy, min(len(text), MAX_CHARACTERS))


@kernel
def _tag(kind: Any, pinned: np.ndarray, length: int) -> int:
    model, space = unpin(kind, pinned)
    tokens, encoded, parts, table = space.tokens, space.encoded, space.parts, model.lexicon.vocabulary
    space.post.ends[0], no = length, length < 0  # A literal False would compile each kernel once more.
    tokenise.tokenise_into(space.post, model.characters, model.dictionary, space.lattice, tokens)
    for part in range(identify.PARTS):
        parts.sizes[0, part] = 0
    identify.identify_into(tokens, model.language_table, space.stated, space.judging, parts)
    languages.fit_into(parts, model.language_set, space.fits)
    if not space.fits[0]:
        return -1
    entries = space.entries[: tokens.offsets[1]]
    count = encoding.find_entries(tokens, model.lexicon, model.sounds, space.drafts, entries, space.unknown)
    unknown = space.unknown[:count]
    resolver.answer_into(
        tokens, unknown, model.lexicon, space.drafts, model.answers, space.answers, space.worked_out
    )
    encoding.expand(tokens, table, entries, space.answers, no, encoded, space.sources)
    if not encoded.known_words[0]:
        return -1
    negation.mark(encoded.ids, encoded.offsets, model.roles)
    cpu.convolve(encoded, model.convolution, space.convolving, space.logits)
    cpu_memory.add_memory_logits(encoded, model.memory, space.remembering, space.logits)
    probabilities.normalise_into(space.logits, encoded.known_words, no, space.scores)
    probabilities.pick_into(space.scores, space.floors, space.remaining, space.picks)
    return space.picks[0, 0]
