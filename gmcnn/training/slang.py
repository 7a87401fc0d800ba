"""Learns the user's slang and names from their unlabelled posts, with Word2Vec (Mikolov et al., 2013)."""

from collections.abc import Sequence

import numpy as np
from gensim.models import Word2Vec
from sklearn.linear_model import Ridge

from gmcnn.text.characters import build_character_rules
from gmcnn.text.encoder import RESERVED_WORDS, Encoder, TextSettings
from gmcnn.text.negation import plain_ids
from gmcnn.text.packing import pack
from gmcnn.text.tokenise import Tokeniser
from gmcnn.training.start import Start
from gmcnn.training.vectors import principal_components
from gmcnn.training.vocabulary import count_tokens

_LEAST_USES = 5
_MOST_WORDS = 20_000
_DIMENSION = 100
_WORDS_READ, _MOST_EPOCHS = 6_000_000, 20  # A small file is read several times.
_OWN_SCALE = 3  # Their projection starts at zero, and larger inputs let a few labels move it.


def common_words(posts: Sequence[str]) -> list[str]:
    """The words that are used often enough to learn, commonest first. None is an identifier."""
    counts, _ = count_tokens(posts, Tokeniser(build_character_rules()))
    return [word for word, count in counts.most_common(_MOST_WORDS) if count >= _LEAST_USES]


def with_slang(start: Start, posts: Sequence[str], *, seed: int) -> Start:
    """Adds the posts' own vectors as further columns, and carries them into the columns that `start` has.

    The words that both know show how one space maps to the other, so that the base's filters can read a
    word which the base never saw.
    """
    own = _word_vectors(posts, start.words, seed)
    heard = own.any(axis=1)
    if not heard.any():
        return start
    own = principal_components(own)
    if start.vectors is None or start.known is None:
        return start._replace(vectors=own)
    vectors, shared = start.vectors.copy(), heard & start.known
    if shared.any():
        mapped = Ridge().fit(own[shared], vectors[shared]).predict(own)
        # Known words move too, towards what they mean in these posts.
        vectors[heard] = vectors[heard] / 2 + mapped[heard]
    return start._replace(vectors=np.hstack([vectors, _OWN_SCALE * own[plain_ids(start.words)]]))


def _word_vectors(posts: Sequence[str], words: list[str], seed: int) -> np.ndarray:
    """[word, dimension], by skip-gram on the words as the model will read them. Zero for a rare word."""
    encoder = Encoder(words, build_character_rules(), TextSettings())
    plain_words, sentences = np.array(words, object)[plain_ids(words)], []
    for first in range(0, len(posts), 50_000):
        encoded = encoder.encode(pack(posts[first : first + 50_000]))
        sentences += [post.tolist() for post in np.split(plain_words[encoded.ids], encoded.offsets[1:-1])]
    # One thread, so that a seed gives one model.
    model = Word2Vec(sg=1, vector_size=_DIMENSION, min_count=_LEAST_USES, workers=1, seed=seed)
    model.build_vocab(sentences)
    vectors = np.zeros((len(words), _DIMENSION), np.float32)
    if len(model.wv):
        epochs = int(np.clip(_WORDS_READ // model.corpus_total_words, 1, _MOST_EPOCHS))
        model.train(sentences, total_examples=len(sentences), epochs=epochs)
        for row, word in enumerate(words):
            if word in model.wv and word not in RESERVED_WORDS:
                vectors[row] = model.wv[word]
    return vectors
