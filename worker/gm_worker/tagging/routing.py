"""Which models get each post, and why a post has no tag."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gmcnn.classifier import Classifier
from gmcnn.text.characters import LETTER
from gmcnn.text.encoder import Encoded
from gmcnn.text.language_table import LANGUAGES
from gmcnn.text.languages import PerPost, PostLanguages
from gmcnn.text.packing import Packed

NO_WORDS = "the post has no words"
NO_KNOWN_WORD = "no model knows any of its words"
NO_LABEL = "no label scored enough"
_UNREAD = np.array([f"no model reads its language ({language})" for language in LANGUAGES], object)


class Share(NamedTuple):
    """The posts that one model scores. Any that is not for it after all has no known words."""

    rows: np.ndarray
    encoded: Encoded


class Routes:
    """A post is cut once for all models, and looked up once for those with the same vocabulary."""

    def __init__(
        self, models: Sequence[Classifier], posts: Packed, stated: PerPost, platforms: PerPost
    ) -> None:
        # Models that were trained under different versions of Unicode may fold characters differently.
        tokenisers = {model.encoder.tokeniser.digest: model.encoder.tokeniser for model in models}
        tokens = {digest: tokeniser.tokenise(posts) for digest, tokeniser in tokenisers.items()}
        first = models[0].encoder.tokeniser
        self._tokens = tokens[first.digest]
        self._languages = PostLanguages(self._tokens, first, stated, platforms)
        fits = np.stack([self._languages.fit(model.language_set) for model in models])
        self._is_readable = fits.max(axis=0) > 0

        shares: dict[int, Share] = {}
        for places in _grouped([model.encoder.digest for model in models]):
            encoder, rows = models[places[0]].encoder, np.flatnonzero(fits[places].any(axis=0))
            if len(rows):
                found = encoder.look_up(tokens[encoder.tokeniser.digest].select(rows))
                fits[np.array(places)[:, None], rows] *= found.encoded.known_words > 0
                shares |= {place: Share(rows, models[place].encoder.mark(found)) for place in places}
        self._is_known = fits.max(axis=0) > 0

        for places in _grouped([model.manifest.task for model in models]):
            _keep_best(fits, places, np.array([models[place].language_set for place in places]))
        self.shares = {
            place: Share(rows, encoded._replace(known_words=encoded.known_words * (fits[place, rows] > 0)))
            for place, (rows, encoded) in sorted(shares.items())
        }

    def reasons(self, rows: np.ndarray) -> dict[int, str]:
        """Why each of these posts, which got no tag, has none."""
        if not len(rows):
            return {}
        tokens = self._tokens.select(rows)
        words_before = np.append(0, np.cumsum(tokens.kinds[: tokens.offsets[-1]] >= LETTER))
        reasons = _UNREAD[self._languages.main(rows)]
        reasons[self._is_readable[rows]] = NO_KNOWN_WORD
        reasons[self._is_known[rows]] = NO_LABEL
        reasons[np.diff(words_before[tokens.offsets]) == 0] = NO_WORDS
        return dict(zip(rows.tolist(), reasons.tolist(), strict=True))


def _grouped(keys: Sequence[str]) -> list[list[int]]:
    return [[place for place, key in enumerate(keys) if key == wanted] for wanted in dict.fromkeys(keys)]


def _keep_best(fits: np.ndarray, places: list[int], language_sets: np.ndarray) -> None:
    """Of one task's models, the one that reads most of a post keeps it, with its equals in that language."""
    if len(places) > 1:
        rivals = fits[places]
        shares_language = language_sets[:, None] & language_sets[rivals.argmax(axis=0)] != 0
        fits[places] = rivals * (shares_language & (rivals == rivals.max(axis=0)))
