"""The compiled reader must give what the plain one gives, or give up."""

import json
import random
from functools import reduce

import pytest

from gmcnn.posts.batches import BatchReader
from gmcnn.posts.columns import ReadOptions
from gmcnn.posts.details import authors_and_times
from gmcnn.posts.platforms.databases import UNAVAILABLE
from gmcnn.posts.reader import Reader
from gmcnn.posts.reading import Post
from gmcnn.posts.skimming.skimmer import Skimmer
from gmcnn.text.packing import pack
from tests.posts.messages import NOTICES, encoded
from tests.samples import case_bytes, feed_cases

USER = {"id": 7, "name": 'a "b" \\ 😀', "at": [-1.5e-3, 0, 10, 2e20], "flags": [True, False, None, {}, []]}
TWEET = {"id": 1, "id_str": "1", "text": "Lovely soup 😀", "lang": "en", "user": USER}
STATUS = {"id": 2, "idstr": "2", "text": "汤真好喝，café\n", "user": USER}
PLAIN = {
    "tweet": TWEET,
    "retweet": TWEET | {"retweeted_status": TWEET | {"extended_tweet": {"full_text": "All of it"}}},
    "status": STATUS,
    "long status": STATUS | {"longText": {"longTextContent": "全文"}},
    "x post": {"id": "3", "text": "Hello", "edit_history_tweet_ids": ["3"], "author": USER},
    "x frame": {"data": {"id": "4", "text": "Hello", "lang": "en"}, "includes": {"users": [USER]}},
}
KEYS = [
    "id",
    "id_str",
    "idstr",
    "text",
    "full_text",
    "text_raw",
    "raw_text",
    "lang",
    "extended_tweet",
    "data",
]
KEYS += ["note_tweet", "note_post", "retweeted_status", "retweet", "longText", "longTextContent", "content"]
KEYS += ["deleted", "type", "referenced_tweets", "includes", "other"]
VALUES = [
    None,
    True,
    0,
    5,
    -5,
    1.5,
    10**40,
    [],
    {},
    "",
    "0",
    "é",
    "R&amp;D",
    "<br/>a",
    "转发微博",
    UNAVAILABLE,
]
VALUES += ["&lt;3 & &amp;gt;", "a < b &#39;", "&copy;", "&", "<a href=x>b</a>"]
VALUES += ["a" * 1999, "好" * 2001, "\ud83d", "\0", {"text": "inner"}, {"full_text": "whole"}, TWEET, STATUS]
JUNK = [
    *(bytes([byte]) for byte in b'"\\,:{}[] \n\t\x0001-+.eEu\x80\xc0\xe4\xff'),
    b"",
    b"\\u0026",
    b"\\ud83d",
]
JUNK += [
    b"\xed\xa0\x80",
    b"\xe0\x80\x80",
    b"\xc1\x81",
    b"\xf4\x90\x80\x80",
    b'"text":null,',
    b'"id":9,',
    b"NaN",
]


def skimmer_for(message):
    reader = Reader(ReadOptions())
    reader.read(encoded(message))
    return reader.commonest and Skimmer(reader.commonest, reader.options.max_bytes)


def spellings(message):
    styles = ({}, {"ensure_ascii": False}, {"separators": (",", ":")}, {"indent": "\t"})
    return [json.dumps(message, **style).encode(errors="surrogatepass") for style in styles]


def with_other_members(message, chance):
    message = json.loads(json.dumps(message))
    for _ in range(chance.randint(1, 3)):
        inner = [value for key, value in message.items() if type(value) is dict and key != "user"]
        target = chance.choice([message, *inner])
        if target and chance.random() < 0.2:
            del target[chance.choice(list(target))]
        else:
            target[chance.choice(KEYS)] = json.loads(json.dumps(chance.choice(VALUES)))
    return chance.choice(spellings(dict(chance.sample(list(message.items()), len(message)))))


def damaged(message, chance):
    value = chance.choice(spellings(message))
    at = chance.randrange(len(value) + 1)
    return value[:at] + chance.choice(JUNK) + value[at + chance.choice([0, 1, 1, 2, 10**6]) :]


def facts(readings):
    return [(type(one), one.id, one.text, one.language) for one in readings]


def skimmed(skimmer, messages):
    """By row, the posts that the batch reader would take without a second look."""
    plain, others = skimmer.read(messages)
    rows, ids, texts, languages = plain.columns()
    spelled = [str(texts.codes[start:end].data, "utf-32-le") for start, end in zip(*texts[1:], strict=True)]
    posts = dict(zip(rows.tolist(), map(Post, ids, spelled, languages), strict=True))
    rest = zip(sorted(set(range(len(messages))) - set(posts)), others, strict=True)
    return posts | {
        row: post for row, post in rest if type(post) is Post and post.id and post.text != UNAVAILABLE
    }


EXAMPLES = {
    case["case"]: json.loads(value)
    for case in feed_cases()
    if (value := case_bytes(case)) and value.startswith(b'{"') and case["expect"]["outcome"] == "post"
    if value.decode(errors="replace").encode() == value and skimmer_for(value)
}


@pytest.mark.parametrize("name", [*PLAIN, *EXAMPLES])
def test_a_skimmed_message_reads_as_it_does_alone(name):
    message, chance, reader = (PLAIN | EXAMPLES)[name], random.Random(0), Reader(ReadOptions())
    count = 5000 if name in PLAIN else 200
    messages = [change(message, chance) for change in (with_other_members, damaged) for _ in range(count)]
    posts = skimmed(skimmer_for(message), messages)
    assert posts
    for row, post in posts.items():
        assert facts([post]) == facts(reader.read_each(messages[row])), messages[row]


@pytest.mark.parametrize("name", PLAIN)
def test_the_usual_post_takes_the_shortcut_however_it_is_spelled(name):
    assert skimmer_for(PLAIN[name]).read(spellings(PLAIN[name]))[1] == []


def test_what_is_too_large_too_deep_or_no_bytes_is_left_to_the_plain_reader():
    deep = reduce(lambda inner, _: [inner], range(70), [])
    nested = reduce(lambda inner, _: TWEET | {"retweeted_status": inner}, range(20), TWEET)
    odd = [encoded(TWEET | {"user": value}) for value in (deep, "a" * 300_000)]
    messages = [
        *odd,
        None,
        bytearray(encoded(TWEET)),
        b"",
        encoded(nested),
        *[encoded(TWEET | {"text": "a" * 1900})] * 50,
    ]
    posts = skimmed(skimmer_for(TWEET), messages)
    assert {row: post.text[:6] for row, post in posts.items()} == {5: "Lovely"} | dict.fromkeys(
        range(6, 56), "aaaaaa"
    )


def test_skimming_follows_a_topic_from_one_shape_to_another(monkeypatch):
    batches, tweets, statuses = BatchReader(ReadOptions()), [encoded(TWEET)], [encoded(STATUS)]
    for messages in (tweets * 10, tweets * 9 + statuses, statuses * 10):
        batches.read(messages)
    monkeypatch.delattr(Reader, "read")
    assert batches.read(statuses * 10).ids == ["2"] * 10


@pytest.mark.parametrize("name", ["retweet", "status", "x frame"])
def test_a_mixed_batch_keeps_every_message_in_its_place(name):
    chance, options = random.Random(1), ReadOptions(keep=("user.id",))
    strays = [
        None,
        b"{",
        encoded([TWEET, STATUS]),
        b'{"delete": {"status": {"id_str": "9"}}}',
        *map(encoded, NOTICES),
    ]
    batches, reader = BatchReader(options), Reader(options)
    batches.read([encoded(PLAIN[name])])
    for size in (1, 2, 3, 600):
        usual = [encoded(PLAIN[name])] * size
        odd = [with_other_members(PLAIN[name], chance) for _ in range(size // 2)] + strays * (size // 100)
        messages = chance.sample(usual + odd, size + len(odd))
        batch, alone = (
            batches.read(messages),
            [(row, one) for row, message in enumerate(messages) for one in reader.read(message)],
        )
        rows, kept = zip(
            *((row, one) for row, one in alone if one.outcome in ("post", "delete")), strict=True
        )
        assert list(batch.rows or range(len(messages))) == list(rows)
        assert list(zip(batch.ids, batch.texts, batch.languages, batch.platforms, strict=True)) == [
            (one.id, one.text, one.language, one.format.platform) for one in kept
        ]
        assert (pack(batch.texts).keys() == pack([one.text for one in kept]).keys()).all()
        assert batch.deletes == [place for place, one in enumerate(kept) if one.outcome == "delete"]
        assert batch.rejects == {row: one.reason for row, one in alone if one.outcome == "reject"}
        assert batch.fields == list(map(reader.kept_fields, kept))
        assert authors_and_times(list(batch.posts)) == authors_and_times(kept)
