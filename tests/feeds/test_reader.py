import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gm_worker.feeds.envelopes import UNAVAILABLE
from gm_worker.feeds.flat_batches import read_all_flat
from gm_worker.feeds.reader import FeedReader
from gm_worker.feeds.shapes import _KEYS
from gm_worker.settings.feed import FeedSettings
from tests.samples import case_bytes, feed_cases

READER = FeedReader(FeedSettings())


def read(message, **options):
    value = message if isinstance(message, bytes) else json.dumps(message).encode()
    return [
        (reading.outcome, reading.id, reading.text)
        for reading in FeedReader(FeedSettings(**options)).read(value)
    ]


@pytest.mark.parametrize("case", feed_cases(), ids=lambda case: case["case"])
def test_each_example_message_is_read_as_expected(case):
    (reading,), expected = READER.read(case_bytes(case)), case["expect"]
    assert reading.outcome == expected["outcome"]
    assert reading.id == expected.get("id", reading.id)
    assert reading.id or reading.outcome == "skip"
    assert all(part in reading.text for part in expected.get("text_contains", []))
    assert not any(part in reading.text for part in expected.get("text_excludes", []))


RETWEET = {"id": "2", "text": "RT @a: cut…", "referenced_tweets": [{"type": "retweeted", "id": "1"}]}
ORIGINALS = {
    "tweets": [{"id": "0", "text": "other"}, {"id": "1", "text": "cut", "note_tweet": {"text": "whole"}}]
}


@pytest.mark.parametrize(
    ("message", "post_id", "text"),
    [
        ({"id": 2**70, "content": "a &amp; <b>"}, str(2**70), "a &amp; <b>"),
        ({"text": "no id", "data": 5, "after": [], "payload": 1}, None, "no id"),
        (b'\xef\xbb\xbf{"id": 12.0, "text": "\\\\ud83d \\ud83d\\ude00\\ude00"}', "12", "\\ud83d 😀"),
        (
            {
                "id_str": "2",
                "text": "RT @a: cut…",
                "retweeted_status": {"id_str": "1", "extended_tweet": {"full_text": "whole"}},
            },
            "2",
            "whole",
        ),
        ({"data": RETWEET, "includes": ORIGINALS, "errors": [{}]}, "2", "whole"),
        ({"data": RETWEET}, "2", "RT @a: cut…"),
        (
            {"card_type": 9, "mblog": {"id": "3", "user": None, "text": "一<br />二 &lt;b&gt;"}},
            "3",
            "一\n二 <b>",
        ),
        ({"ok": 1, "data": {"mid": "3", "text": "<a href='x'>#话题#</a>"}}, "3", "#话题#"),
        ({"idstr": "4", "text": "预算<300, 续航>20"}, "4", "预算<300, 续航>20"),
        ({"idstr": "4", "text": "Repost"}, "4", "Repost"),
        (
            {
                "idstr": "4",
                "text": "Repost",
                "retweeted_status": {"text": "短", "longText": {"longTextContent": "长"}},
            },
            "4",
            "长",
        ),
        (
            {"idstr": "4", "text": "转发微博", "retweeted_status": {"text": "抱歉，已删除", "deleted": "1"}},
            "4",
            "",
        ),
        (
            {
                "id": 9,
                "text": {"type": "comment", "comment": {"id": 5, "text": "评论", "status": {"text": "原文"}}},
            },
            "5",
            "评论",
        ),
        ({"id": "5", "content": "转发理由:转发微博\n原始用户: 甲\n转发内容: 原文"}, "5", "原文"),
        ({"id": "5\t", "正文": "转发微博", "源微博正文": "原文"}, "5", "原文"),
        ({"_id": 6, "content": "自己的话", "reply_comment": {"content": "别人的话"}}, "6", "自己的话"),
        ({"id": "1", "text": '好<span class="url-icon"><img alt=[泪] src="x"></span>'}, "1", "好[泪]"),
        ({"id": "1", "text": "a &amp; b", "author_id": "2"}, "1", "a & b"),
        ({"idstr": "1", "text": "好<br />a", "longText": ""}, "1", "好\na"),
        ({"id": "1", "mid": "abc", "text": "hello"}, "1", "hello"),
        ({"mid": "1", "text": "//@甲:转发微博", "retweeted_status": {"text": "原文"}}, "1", "原文"),
        ({"statuses": [{"idstr": "1", "text": "一页"}]}, "1", "一页"),
        ({"note_id": "7", "content": "甲 &amp; 乙"}, "7", "甲 & 乙"),
        ({"id": "8", "content": "", "reblog": {"id": "1", "content": "<p>boosted</p>"}}, "8", "boosted"),
        (
            {"payload": json.dumps({"op": "c", "after": json.dumps({"id_str": "9", "text": "deep"})})},
            "9",
            "deep",
        ),
        (json.dumps({"id": "9", "text": "encoded twice"}), "9", "encoded twice"),
    ],
)
def test_other_messages_of_the_known_shapes(message, post_id, text):
    assert read(message) == [("post", post_id, text)]


def test_a_message_with_several_posts_gives_each_or_is_rejected_whole():
    posts = [{"id": "1", "text": "one"}, {"id": "2", "text": "two"}]
    assert read({"data": posts}) == read(posts) == [("post", "1", "one"), ("post", "2", "two")]
    assert read([*posts, {"id": "3"}]) == read({"data": [*posts, {"id": "3"}]}) == [("reject", None, "")]


def nested(depth):
    return {"payload": nested(depth - 1)} if depth else {"text": "secret"}


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (b"secret words", "not JSON"),
        (b'{"text": "secret \xff"}', "not UTF-8"),
        (b'{"body": "secret"}', "--text-field"),
        (b'{"meta": {"key": 1}, "did": "a", "limit": 9, "body": "secret"}', "wrong shape"),
        (b'{"text": null}', "--text-field"),
        (b'{"text": ["secret"]}', "wrong shape"),
        (b"null", "wrong shape"),
        (b'"secret"', "--format text"),
        (b'{"text": "' + b"secret" * 200_000 + b'"}', "--max-message-bytes"),
        (b'{"text": "secret", "a":' + b"[" * 200_000, "nested too deeply"),
        (json.dumps(nested(20)).encode(), "envelopes"),
    ],
    ids=range(11),
)
def test_a_reject_names_its_cause_and_never_quotes_the_post(value, reason):
    (reading,) = READER.read(value)
    assert reading.outcome == "reject"
    assert reason in reading.reason
    assert "secret" not in reading.reason


def test_debeziums_unwrapped_deletes_and_heartbeats_are_not_posts():
    assert read({"id": 1, "text": "old", "__deleted": "true"}) == [("delete", "1", "")]
    assert read({"schema": {}, "payload": {"ts_ms": 1}}) == [("skip", None, "")]
    assert read({"id": 1, "body": "old", "__deleted": "true"}, text_field="body") == [("delete", "1", "")]
    assert read({"id": 1, "body": UNAVAILABLE}, text_field="body") == [("skip", None, "")]


@pytest.mark.parametrize("key", ["ts_ms", "warning", "limit", "friends", "delete"])
def test_a_post_of_an_unknown_shape_is_never_skipped_as_a_notice(key):
    for options in ({}, {"text_field": "mistyped"}):
        assert read({"uuid": 1, "body": "words", key: 1}, **options)[0][0] == "reject"


@pytest.mark.parametrize("case", feed_cases(), ids=lambda case: case["case"])
def test_pinning_the_format_that_was_recognised_changes_nothing(case):
    (reading,) = READER.read(case_bytes(case))
    pinned = "crawler" if "weibospider" in case["case"] else reading.format
    if reading.outcome == "post":
        assert read(case_bytes(case), format=pinned) == [("post", reading.id, reading.text)]


def test_the_usual_shapes_take_the_quick_paths():
    assert read_all_flat([b'{"id": 1, "text": "a", "lang": "en"}'], 100).texts == ["a"]
    reader = FeedReader(FeedSettings())
    reader.read(b'{"id_str": "1", "text": "a"}')
    assert reader._usual[1](b'{"id_str": "2", "text": "b", "lang": "en"}').text == "b"


def test_dotted_paths_and_pinned_formats():
    message = {"meta": {"key": 5900000000000000001}, "items": [{"body": "hello"}], "text": "decoy"}
    assert read(message, text_field="items.0.body", id_field="meta.key") == [
        ("post", "5900000000000000001", "hello")
    ]
    assert read(message, text_field="items.1.body")[0][0] == "reject"
    assert read({"limit": {"track": 1}}, text_field="body")[0][0] == "skip"
    assert read(b'{"not parsed', format="text") == [("post", None, '{"not parsed')]
    assert read({"id": 1, "text": "a &amp; b"}, format="twitter") == [("post", "1", "a & b")]
    assert read({"id": 1, "id_str": "2", "text": "a &amp; b"}, format="flat") == [("post", "1", "a &amp; b")]


def test_kept_fields_keep_their_digits():
    kept = FeedReader(FeedSettings(keep=["user.id", "geo", "absent"])).kept_fields(
        b'{"user": {"id": 12345678901234567890123}, "geo": [\n1.10]}'
    )
    assert {path: value and bytes(value) for path, value in kept.items()} == {
        "user.id": b"12345678901234567890123",
        "geo": b"[1.10]",
        "absent": None,
    }


KEYS = st.sampled_from(sorted(_KEYS))
SCALARS = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(st.characters(), max_size=8)
    | st.sampled_from(["d", "delete", "1", "{}", "转发微博"])
)
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=10,
)
NEARLY_FLAT = st.builds(
    dict.__or__,
    st.fixed_dictionaries({"id": SCALARS, "text": st.text(max_size=5)}),
    st.dictionaries(KEYS, SCALARS, max_size=1),
)
EXAMPLES = st.sampled_from([value for value in map(case_bytes, feed_cases()) if value])
DAMAGED = st.builds(
    lambda value, at, junk: value[: at % len(value)] + junk + value[at % len(value) + 1 :],
    EXAMPLES,
    st.integers(0, 5000),
    st.binary(max_size=3),
)
MESSAGES = st.binary() | DAMAGED | (VALUES | NEARLY_FLAT).map(lambda value: json.dumps(value).encode())


@settings(max_examples=1500)
@given(
    MESSAGES,
    st.sampled_from(
        [
            {},
            {},
            {"format": "weibo"},
            {"format": "text"},
            {"text_field": "data.text", "id_field": "id", "keep": ["data.id"]},
        ]
    ),
)
def test_any_bytes_give_an_outcome_and_the_same_one_in_a_batch(value, options):
    reader = FeedReader(FeedSettings(**options))
    readings, batch = reader.read(value), reader.read_batch([value])
    assert {reading.outcome for reading in readings} <= {"post", "delete", "skip", "reject"}
    kept = [(reading.id, reading.text) for reading in readings if reading.outcome in ("post", "delete")]
    assert kept == list(zip(batch.ids, batch.texts, strict=True))
    assert len(kept) + batch.skips + len(batch.rejects) == len(readings) > 0
    assert list(reader.kept_fields(value)) == options.get("keep", [])


@pytest.mark.parametrize("pinned", ["auto", "weibo"])
def test_a_message_reads_the_same_whatever_came_before_it(pinned):
    feed = FeedSettings(format=pinned)
    examples = [value for value in map(case_bytes, feed_cases()) if value and value.startswith(b'{"')]
    reader, fresh = FeedReader(feed), FeedReader(feed)
    for earlier in examples:
        message = json.loads(earlier)
        lacking_a_key = [{name: message[name] for name in message if name != key} for key in message]
        with_another_key = [message | {key: value} for key in sorted(_KEYS) for value in (None, "1")]
        for later in (*examples, *(json.dumps(other).encode() for other in lacking_a_key + with_another_key)):
            reader.read(earlier)
            fresh._usual = None
            assert reader.read(later) == fresh.read(later), later
