"""The starters, and a model trained from a base, on sentences that any reader would tag rightly."""

import re

import pytest

import gmcnn
from gmcnn.training.lessons import Lessons
from tests import behaviour

_FEELING = {"emoji": 0.9, "plain facts": 0.75, "same tag for every group": 0.85}
_CHINESE = _FEELING | {"plain feelings": 0.92, "negated feelings": 0.88}
_OFFENCE = {"mentions of a group": 0.9, "same tag for every group": 0.85}
LEAST = {
    "twitter-sentiment": _FEELING
    | {"plain feelings": 0.96, "negated positives": 0.95, "negated negatives": 0.85},
    "weibo-emotion": _CHINESE,
    "weibo-sentiment": _CHINESE,
    "twitter-offensive": _OFFENCE,
    "weibo-offensive": _OFFENCE,
}


@pytest.mark.parametrize("name", LEAST)
def test_a_starter_tags_what_a_reader_would(name):
    figures = behaviour.figures(gmcnn.load(name))
    assert {kind: figures[kind] for kind, least in LEAST[name].items() if figures[kind] < least} == {}


@pytest.mark.parametrize(
    ("name", "abuse"),
    [
        ("twitter-offensive", ["Learn to drive, you stupid bastard", "Norwegians are filthy parasites"]),
        ("weibo-offensive", ["会不会开车啊傻逼", "挪威人全是没素质的垃圾"]),
    ],
)
def test_an_offensive_starter_flags_abuse(name, abuse):
    assert behaviour.best_labels(gmcnn.load(name), abuse) == ["offensive"] * len(abuse)


def test_no_lesson_has_the_suites_words_of_feeling_or_its_sentences():
    english, chinese = (Lessons(language) for language in ("en", "zh"))
    taught = " ".join(
        text
        for grammar in (english, chinese)
        for table in (grammar.words, grammar.templates)
        for texts in table.values()
        for text in texts
    )
    assert behaviour.HELD_OUT.isdisjoint(re.findall(r"\w+", taught))
    assert [word for word in behaviour.HELD_OUT if not word.isascii() and word in taught] == []
    cases = [*behaviour.english_cases().items(), *behaviour.chinese_cases(["surprise"]).items()]
    sentences = {text.lower().strip(".!。") for kind, rows in cases for text, _ in rows if kind != "emoji"}
    drawn = (lesson.text.strip(" .!。") for grammar in (english, chinese) for lesson in grammar.draw(5000))
    assert sentences.isdisjoint(drawn)


@pytest.mark.parametrize(
    ("frames", "cues", "expected"),
    [
        (
            ["the tram was {} today", "such a {} parcel", "my neighbour says the kettle is {}"],
            {"up": "great lovely nice excellent perfect", "down": "awful terrible horrible poor nasty"},
            {"the stew is not splendid": "down", "it wasn't dreadful": "up", "👍": "up", "💔": "down"},
        ),
        (
            ["今天的电车真{}", "这个水壶太{}了", "邻居说包裹很{}"],
            {"up": "好 棒 完美 舒服 漂亮", "down": "差 烂 糟糕 恶心 难看"},
            {"我一点也不愉快": "down", "其实并不差劲": "up", "[鼓掌]": "up", "[泪]": "down"},
        ),
    ],
    ids=["en", "zh"],
)
def test_a_users_model_reads_negation_and_emoji_that_its_labels_never_showed(
    tmp_path, frames, cues, expected
):
    posts = [
        (text, label) for label, words in cues.items() for text in behaviour.filled(frames, words.split())
    ]
    model = gmcnn.train(posts, tmp_path / "model", dev=posts, epochs=1, device="cpu")
    assert dict(zip(expected, behaviour.best_labels(model, list(expected)), strict=True)) == expected
