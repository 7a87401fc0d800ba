"""Chooses a base's words, and those of them that get a negated twin."""

import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np
import wordfreq
from torch import nn

from devtools.pretraining.corpus import SIGN
from devtools.pretraining.plans import LABELS
from devtools.pretraining.student import Course
from gmcnn.models.batches import predict_logits
from gmcnn.models.network import Network
from gmcnn.text.characters import build_character_rules
from gmcnn.text.encoder import RESERVED_WORDS, Encoded
from gmcnn.text.negation import ANY_GROUP, NEGATED, plain_ids
from gmcnn.text.packing import pack
from gmcnn.text.tokenise import Tokeniser
from gmcnn.training.lessons import Lessons
from gmcnn.training.vocabulary import count_tokens

_WORDS, _TWINS = 48_000, 14_000
_LEAST_COUNT, _MOST_DIGITS = 4, 2  # Any other word may be someone's name or account.
_EMOJI = (range(0x2600, 0x27C0), range(0x1F300, 0x1F650), range(0x1F680, 0x1F6D0), range(0x1F90C, 0x1FAF9))


def choose_base_words(posts: Sequence[str], language: str) -> list[str]:
    """Commonest first, by the posts and general usage together. Every emoji and lesson word is among them."""
    tokeniser = Tokeniser(build_character_rules())
    counts, characters = count_tokens(posts, tokeniser)
    counts.update({character: min(count, 20) for character, count in characters.items()})
    total = counts.total()
    shares = Counter(
        {
            word: count / total
            for word, count in counts.items()
            if count >= _LEAST_COUNT and sum(map(str.isdigit, word)) <= _MOST_DIGITS
        }
    )
    general = wordfreq.top_n_list(language, 2 * _WORDS)
    frequencies = wordfreq.get_frequency_dict(language)
    for word, parts in zip(general, tokeniser.tokenise(pack(general)).by_post(), strict=True):
        shares.update({part: frequencies[word] for part in parts if not any(map(str.isdigit, part))})
    emoji = [chr(code) for codes in _EMOJI for code in codes if unicodedata.category(chr(code)) == "So"]
    needed = count_tokens([*emoji, *(lesson.text for lesson in Lessons(language).draw(100_000))], tokeniser)[
        0
    ]
    needed.update(word for word in shares if SIGN.fullmatch(word))
    others = [word for word, _ in shares.most_common() if word not in needed][: _WORDS - len(needed)]
    return sorted([*needed, *others], key=lambda word: -shares[word])


def with_all_twins(words: Sequence[str]) -> list[str]:
    return [*RESERVED_WORDS, *words, ANY_GROUP, *(NEGATED + word for word in words if word.isalpha())]


def drop_idle_twins(network: Network, words: Sequence[str], course: Course) -> list[str]:
    """Keeps the twins that are often used, then those that change a tag most. Returns the words left."""
    plains, ids = plain_ids(words), np.arange(len(words), dtype=np.int32)
    twins = ids[plains != ids]
    heads = [column for column, label in enumerate(course.labels) if label.partition(":")[0] in LABELS]
    alone = Encoded(ids, np.arange(len(ids) + 1), np.ones_like(ids))
    logits = predict_logits(network, alone)[:, heads]
    change = np.abs(logits[twins] - logits[plains[twins]]).max(axis=1)
    # A common word is likelier to be met.
    worth = change / np.log(100 + plains[twins]) + 100 * (
        np.bincount(course.encoded.ids, minlength=len(ids))[twins] > 12
    )
    kept = np.sort([*ids[plains == ids], *twins[np.argsort(-worth)[:_TWINS]]])
    network.embedding = nn.Embedding.from_pretrained(network.get_parameter("embedding.weight")[kept])
    return [words[row] for row in kept]
