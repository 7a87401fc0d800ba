import random

import numpy as np

import gmcnn
from gmcnn.bundle import Bundle
from gmcnn.text.encoder import RESERVED_WORDS
from gmcnn.training.slang import with_slang
from gmcnn.training.start import Start

# Each topic's first word is slang that no labelled post has.
TOPICS = {
    "food": ["zorbly", "soup", "bread", "cheese", "noodles", "onion"],
    "travel": ["quaxen", "tram", "ferry", "ticket", "airport", "taxi"],
    "weather": ["vindle", "rain", "frost", "thunder", "cloud", "wind"],
}
QUICK = {"vectors": "none", "epochs": 2, "device": "cpu", "refit": False}


def posts(count, *, slang):
    chance = random.Random(count)
    return [
        (" ".join(["the", *chance.choices(words[not slang :], k=6)]), topic)
        for _ in range(count)
        for topic, words in TOPICS.items()
    ]


def test_slang_that_only_unlabelled_posts_use_gets_its_meaning(tmp_path):
    unlabelled = [f"{text} 13812345678" for text, _ in posts(400, slang=True)]
    model = gmcnn.train(posts(30, slang=False), tmp_path / "model", unlabelled=unlabelled, **QUICK)
    tags = model.classify([f"the {words[0]} {words[0]}" for words in TOPICS.values()])
    assert [tag.label for (tag,) in tags] == list(TOPICS)
    assert "13812345678" not in Bundle.load(tmp_path / "model").words


def test_a_new_word_lands_beside_its_kind_in_the_space_of_the_known_ones():
    words = [*RESERVED_WORDS, *(word for words in TOPICS.values() for word in words)]
    slang = [words.index(topic[0]) for topic in TOPICS.values()]
    vectors = np.array([[word in topic[1:] for topic in TOPICS.values()] for word in words], np.float32)
    start = Start(words, vectors, known=vectors.any(axis=1))
    learnt = with_slang(start, [text for text, _ in posts(400, slang=True)], seed=0).vectors
    assert np.allclose(learnt[slang, :3], np.eye(3), atol=0.3)


def test_too_few_unlabelled_posts_are_left_out_with_a_warning(tmp_path, caplog):
    gmcnn.train(posts(30, slang=False), tmp_path / "model", unlabelled=["zorbly soup"] * 2000, **QUICK)
    assert "The 1 unlabelled posts are not used" in caplog.text
    assert "zorbly" not in Bundle.load(tmp_path / "model").words
