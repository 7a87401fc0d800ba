import pytest

from gmcnn.text.characters import build_character_rules
from gmcnn.text.encoder import RESERVED_WORDS, Encoder, TextSettings
from gmcnn.text.negation import ANY_GROUP
from gmcnn.text.packing import pack

_WORDS = "it is not isn't only good bad but , tea gay 我 不 一点 都 生气 但是 开心 不错"
WORDS = [*RESERVED_WORDS, *_WORDS.split(), ANY_GROUP, "¬good", "¬bad", "¬生气", "¬开心"]


def read(texts, **settings):
    encoded = Encoder(WORDS, build_character_rules(), TextSettings(**settings)).encode(pack(texts))
    return " ".join(WORDS[word] for word in encoded.ids)


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["It isn’t good"], "it isn't ¬good"),
        (["not goooood tea"], "not ¬good tea"),
        (["not bad, good"], "not ¬bad , good"),
        (["not bad but good"], "not ¬bad but good"),
        (["not only good"], "not only good"),
        (["not tea tea tea tea tea bad good"], "not tea tea tea tea tea ¬bad good"),
        (["it is not", "good"], "it is not good"),
        (["我一点都不生气但是开心"], "我 一点 都 不 ¬生气 但是 开心"),
        (["不错开心"], "不错 开心"),
    ],
)
def test_a_negation_reaches_to_the_end_of_its_clause_and_never_into_the_next_post(texts, expected):
    assert read(texts) == expected


def test_only_a_model_that_lists_groups_reads_them_as_one_word():
    assert read(["it is gay"]) == "it is gay"
    assert read(["it is gay"], groups=("gay",)) == f"it is {ANY_GROUP}"
