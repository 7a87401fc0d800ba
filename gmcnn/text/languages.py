"""Which posts a model can read, and which languages a model was trained on."""

from collections.abc import Iterable, Sequence

import numpy as np

from gmcnn.compiled.jit import kernel
from gmcnn.text.identify import ANY_LANGUAGE, PARTS, Parts, identify
from gmcnn.text.language_table import CHINESE_LANGUAGE, ENGLISH, LANGUAGES, OTHER, column_of
from gmcnn.text.packing import pack
from gmcnn.text.tokenise import Tokeniser, Tokens

PerPost = Sequence[str | None] | None

_LEAST_SHARE, _FEWEST_POSTS = 0.03, 3  # Of a training set, for each language after its first.
_MOST_POSTS_SAMPLED = 20_000
_OLD_WORDS_SAMPLED, _OLD_RUN = 2000, 8
_OLD_LEAST_SHARE = 0.01  # Lower, as only some of a language's words give it away.


def language_set(codes: Iterable[str]) -> int:
    """A bit for each language."""
    columns = {OTHER if column < 0 else column for column in map(column_of, codes)}
    return sum(1 << column for column in columns)


class PostLanguages:
    """`stated` and `platforms` are what each post's message said, if anything."""

    def __init__(
        self, tokens: Tokens, tokeniser: Tokeniser, stated: PerPost = None, platforms: PerPost = None
    ) -> None:
        count = len(tokens.offsets) - 1
        if stated and stated.count(stated[0]) < count:
            columns = np.fromiter(map(column_of, stated), np.int8, count)
        else:
            columns = np.full(count, column_of(stated[0] if stated else None), np.int8)
        self.parts = parts = identify(tokens, tokeniser.language_table, columns)
        # Any model can read emoji alone. The post's language, or else its platform, says which is fittest.
        rows = np.flatnonzero(parts.possible[:, 0] == ANY_LANGUAGE)
        is_weibo = [platforms[row] == "weibo" for row in rows.tolist()] if platforms else False
        usual = np.where(is_weibo, CHINESE_LANGUAGE, ENGLISH)
        parts.likeliest[rows, 0] = np.where(columns[rows] < 0, usual, columns[rows])

    def fit(self, languages: int) -> np.ndarray:
        """How much of each post is in a `language_set`: 0 for none of it."""
        fits = np.empty(len(self.parts.sizes), np.int32)
        fit_into(self.parts, languages, fits)
        return fits

    def names(self, stated: PerPost) -> list[str | None]:
        """Each post's language as its message states it, or else as its words show it."""
        judged = np.array(LANGUAGES, object)[self.main(np.arange(len(self.parts.sizes)))]
        judged[self.parts.possible[:, 0] == ANY_LANGUAGE] = None
        if not stated:
            return judged.tolist()
        return [said if column_of(said) >= 0 else own for said, own in zip(stated, judged, strict=True)]

    def main(self, rows: np.ndarray) -> np.ndarray:
        """The place in LANGUAGES of each post's largest part."""
        largest = self.parts.sizes[rows].argmax(axis=1)
        return self.parts.likeliest[rows][np.arange(len(largest)), largest]


@kernel
def fit_into(parts: Parts, languages: int, fits: np.ndarray) -> None:
    for post in range(len(fits)):
        fit = 0
        for part in range(PARTS):
            if parts.sizes[post, part] and parts.possible[post, part] & languages:
                # Between two models that may read a part, the likelier language wins.
                fit += parts.sizes[post, part] * (PARTS + 1) + (languages >> parts.likeliest[post, part] & 1)
        fits[post] = fit


def detect_languages(texts: Sequence[str], tokeniser: Tokeniser) -> tuple[str, ...]:
    """A training set's languages, commonest first, by wordfreq's codes. "und" is any that it lacks."""
    sample = texts[:: len(texts) // _MOST_POSTS_SAMPLED + 1]
    return _cover(sample, np.ones(len(sample)), tokeniser, max(_LEAST_SHARE * len(sample), _FEWEST_POSTS))


def format_1_languages(listed: Sequence[str], words: Sequence[str], tokeniser: Tokeniser) -> tuple[str, ...]:
    """Format 1 called any post with a Chinese character "zh", and any other "en".

    Its vocabulary starts with the training set's commonest words, which show what the languages were.
    """
    common = [word for word in words[:_OLD_WORDS_SAMPLED] if word.isalpha()]
    if all(len(word) == 1 for word in common):  # A model of characters has no words to judge.
        return (*listed, *(LANGUAGES[:CHINESE_LANGUAGE] if "en" in listed else ("ja",)))
    # Single words show each of several languages, and runs of them one that has no list.
    runs = [" ".join(common[start : start + _OLD_RUN]) for start in range(0, len(common), _OLD_RUN)]
    found: list[str] = []
    for texts in (common, runs):
        weights = 1 / (np.arange(len(texts)) + 20)  # By Zipf's law.
        found += _cover(texts, weights, tokeniser, _OLD_LEAST_SHARE * weights.sum())
    return tuple(dict.fromkeys([*listed, *found]))


def _cover(
    texts: Sequence[str], weights: np.ndarray, tokeniser: Tokeniser, least_weight: float
) -> tuple[str, ...]:
    """Adds the commonest language among the parts that cannot be read yet, while enough of them are left."""
    parts = PostLanguages(tokeniser.tokenise(pack(texts)), tokeniser).parts
    shares = parts.sizes / parts.sizes.sum(axis=1, keepdims=True) * (parts.possible != ANY_LANGUAGE)
    weights, possible = (weights[:, None] * shares).ravel(), parts.possible.ravel()
    chosen: list[str] = []
    while True:
        votes = np.bincount(
            parts.likeliest.ravel(), weights * (possible & language_set(chosen) == 0), minlength=1
        )
        if chosen and votes.max() < least_weight:
            return tuple(chosen)
        chosen.append(LANGUAGES[votes.argmax()])
