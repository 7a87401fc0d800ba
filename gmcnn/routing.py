"""Which models get each post, and why a post has no tag."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np

from gmcnn.classifier import Classifier
from gmcnn.text.characters import LETTER
from gmcnn.text.encoder import Encoded
from gmcnn.text.language_table import LANGUAGES
from gmcnn.text.languages import PerPost, PostLanguages
from gmcnn.text.tokenise import Tokeniser, Tokens

NO_TERM = "it names no listed term"
NO_WORDS = "the post has no words"
NO_KNOWN_WORD = "no model knows any of its words"
NO_LABEL = "no label scored enough"
_UNREAD = np.array([f"no model reads its language ({language})" for language in LANGUAGES], object)


class Share(NamedTuple):
    """The posts for some models that read them as the same ids."""

    rows: np.ndarray
    encoded: Encoded
    known_words: dict[int, np.ndarray]  # By the model's place. 0 for a post that is not for it after all.


class Routes:
    """A post is looked up once for all the models with the same vocabulary."""

    def __init__(
        self,
        models: Mapping[int, Classifier],
        tokens: Mapping[str, Tokens],
        tokeniser: Tokeniser,
        stated: PerPost,
        platforms: PerPost,
    ) -> None:
        """`models` are by their places, and `tokens` by their tokenisers' digests."""
        self.shares: list[Share] = []
        self._tokens, self._has_models = tokens[tokeniser.digest], bool(models)
        self.languages = PostLanguages(self._tokens, tokeniser, stated, platforms)
        fits = np.zeros((max(models, default=0) + 1, len(self._tokens.offsets) - 1), np.int32)
        for place, model in models.items():
            fits[place] = self.languages.fit(model.language_set)
        self._is_readable = fits.max(axis=0) > 0

        found = []
        for places in _grouped({place: model.encoder.digest for place, model in models.items()}):
            encoder, rows = models[places[0]].encoder, np.flatnonzero(fits[places].any(axis=0))
            if len(rows):
                words = encoder.look_up(tokens[encoder.tokeniser.digest].select(rows))
                fits[np.array(places)[:, None], rows[words.encoded.known_words == 0]] = 0
                found.append((places, rows, words))
        self._is_known = fits.max(axis=0) > 0

        for places in _grouped({place: model.task for place, model in models.items()}):
            _keep_best(fits, places, np.array([models[place].language_set for place in places]))
        for places, rows, words in found:
            for place in places:
                models[place].encoder.count(words)
            for alike in _grouped({place: models[place].encoder.marking for place in places}):
                known = {place: words.encoded.known_words * (fits[place][rows] > 0) for place in alike}
                self.shares.append(Share(rows, models[alike[0]].encoder.mark(words), known))

    def reasons(self, rows: np.ndarray) -> dict[int, str]:
        """Why each of these posts, which got no tag, has none."""
        if not len(rows):
            return {}
        tokens = self._tokens.select(rows)
        words_before = np.append(0, np.cumsum(tokens.kinds[: tokens.offsets[-1]] >= LETTER))
        reasons = (
            _UNREAD[self.languages.main(rows)] if self._has_models else np.full(len(rows), NO_TERM, object)
        )
        reasons[self._is_readable[rows]] = NO_KNOWN_WORD
        reasons[self._is_known[rows]] = NO_LABEL
        reasons[np.diff(words_before[tokens.offsets]) == 0] = NO_WORDS
        return dict(zip(rows.tolist(), reasons.tolist(), strict=True))


def _grouped(keys: Mapping[int, Hashable]) -> list[list[int]]:
    return [[place for place in keys if keys[place] == wanted] for wanted in dict.fromkeys(keys.values())]


def _keep_best(fits: np.ndarray, places: list[int], language_sets: np.ndarray) -> None:
    """Of one task's models, the one that reads most of a post keeps it, with its equals in that language."""
    if len(places) > 1:
        rivals = fits[places]
        shares_language = language_sets[:, None] & language_sets[rivals.argmax(axis=0)] != 0
        fits[places] = rivals * (shares_language & (rivals == rivals.max(axis=0)))
