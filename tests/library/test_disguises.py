"""The sentences here are model-written."""

from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gmcnn
from gmcnn.bundle import Bundle
from gmcnn.explanation import Explainer
from gmcnn.text.characters import build_character_rules
from gmcnn.text.encoder import RESERVED_WORDS, Encoder, TextSettings
from gmcnn.text.packing import pack

# A word's place stands for how common it is, so rare ones come after some padding.
_COMMON = "a i u r you are so the not * ! - . $ 的 是 我 也 不 他 们 人 你 真 好 个"
_USUAL = """
sent shot sort shit batch bitch ass stupid idiot hate kill terrible people great thanks sigh urn mail e spot
其实 歧视 垃圾 恶心 傻逼 神经病 夜里 立刻 一部
"""
WORDS = [
    *RESERVED_WORDS,
    *_COMMON.split(),
    *(f"<{number}>" for number in range(2000)),
    *_USUAL.split(),
    *(f"<{number}>" for number in range(2000, 5000)),
    *"辣 饿 心 神经 丙 like".split(),  # noqa: SIM905
]
ENCODER = Encoder(WORDS, build_character_rules(), TextSettings())


def read(*texts):
    ids, offsets, _ = ENCODER.encode(pack(texts))
    return [" ".join(WORDS[word] for word in ids[start:end]) for start, end in pairwise(offsets)]


@pytest.mark.parametrize(
    ("meant", "spellings"),
    [
        ("idiot", ["id1ot", "1d10t", "id!ot", "idiоt", "i.d.i.o.t", "i d 1 o t", "idi ot"]),
        (
            "stupid",
            ["st*pid", "st**id", "s t u p i d", "S-T-U-P-I-D", "sutpid", "stpid", "stupidd", "$tupid"],
        ),
        ("terrible", ["terrivle", "terible", "t3rr1bl3", "terribkle"]),
        ("shit", ["s**t", "s***", "sh!t", "sh_t", "5hit"]),
        ("ass", ["a$$", "a55", "a s s"]),
        ("kill", ["ki11", "k1ll", "k*ll"]),
        ("i hate you", ["I h a t e you", "i h@te you", "i htae you"]),
        ("you are a bitch !", ["you are a b i t c h!", "you are a b*tch!"]),
        ("真 是 垃圾", ["真是拉鸡", "真是垃ji", "真是laji", "真是 la ji"]),
        ("好 恶心", ["好饿心", "好exin"]),
        ("你 个 傻逼", ["你个鲨笔", "你个sha bi"]),
        ("歧视", ["奇市", "歧市"]),
        ("其实", ["其市"]),
        ("神经病", ["神经丙"]),
    ],
)
def test_a_disguised_word_is_read_as_the_word_meant(meant, spellings):
    assert read(*spellings) == [meant] * len(spellings)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("*sigh* great!thanks", "* sigh * great ! thanks"),
        ("u r a", "u r a"),
        ("e-mail", "e - mail"),
        ("$POT", "$ <unknown>"),
        ("hare", "<unknown>"),  # A real word, though one letter from "hate".
        ("shirt", "<unknown>"),
        ("fitch", "<unknown>"),
        ("我也不", "我 也 不"),
        ("我 like 你", "我 like 你"),
        ("laji", "<unknown>"),  # With no Chinese beside it.
    ],
)
def test_ordinary_text_is_left_alone(text, expected):
    assert read(text) == [expected]


PIECES = st.sampled_from([*"sthia1$*!-. 辣鸡饿心", "pid", "stu", "la", "ji", "s t ", "***"])


@settings(max_examples=300)
@given(st.lists(st.lists(PIECES, max_size=30).map("".join), max_size=5))
def test_a_post_is_read_alike_alone_and_in_a_batch(posts):
    assert read(*posts) == [read(post)[0] for post in posts]


def test_an_explanation_shows_a_disguised_word_whole():
    explainer = Explainer(gmcnn.load("twitter-sentiment"), Bundle.load("twitter-sentiment"))
    assert "t e r r i b l e" in explainer.explain("the tram was t e r r i b l e", "negative")[0].text
