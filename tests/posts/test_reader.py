import json

import pytest

from gmcnn.posts.batches import BatchReader
from gmcnn.posts.columns import ReadOptions
from gmcnn.posts.platforms.databases import UNAVAILABLE
from gmcnn.posts.reader import Reader
from tests.posts.messages import NOTICES, encoded, kept, read, readings_of
from tests.samples import case_bytes, feed_cases


@pytest.mark.parametrize("case", feed_cases(), ids=lambda case: case["case"])
def test_each_example_message_is_read_as_expected(case):
    (reading,), expected = Reader(ReadOptions()).read(case_bytes(case)), case["expect"]
    assert reading.outcome == expected["outcome"]
    assert reading.id == (None if expected["outcome"] == "skip" else expected["id"])
    assert all(part in reading.text for part in expected.get("text_contains", []))
    assert not any(part in reading.text for part in expected.get("text_excludes", []))


RETWEET = {"id": "2", "text": "RT @a: cut…", "referenced_tweets": [{"type": "retweeted", "id": "1"}]}
ORIGINALS = {
    "tweets": [{"id": "0", "text": "other"}, {"id": "1", "text": "cut", "note_tweet": {"text": "whole"}}]
}
BLUESKY_VIEW = {"uri": "at://did:plc:a/app.bsky.feed.post/1", "cid": "b", "record": {"text": "view"}}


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
        ({"id": "1", "text": "a &amp; b", "author_id": "2", "conversation_id": "1"}, "1", "a & b"),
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
        (b'{"id": 1, "text": "NaN \\" NaN", "score": NaN}', "1", 'NaN " NaN'),
        ({"_id": {"$oid": "65f0"}, "Review": "fine"}, "65f0", "fine"),
        ({"id": "p1", "note_id": 5, "_id": 6, "content": "own id"}, "p1", "own id"),
        ({"id": "1", "text": "cut…", "full_text": "whole"}, "1", "whole"),
        ({"idstr": "1", "text_raw": "短", "longText": {"content": "长"}}, "1", "长"),
        (
            {"id": 2, "rawContent": "RT @a: cut…", "retweetedTweet": {"id": 1, "rawContent": "whole"}},
            "2",
            "whole",
        ),
        (
            {"ok": 1, "msg": "数据获取成功", "data": {"data": [{"id": 3, "text": "一<br>二"}], "max_id": 0}},
            "3",
            "一\n二",
        ),
        (
            {"ok": 1, "data": {"since_id": "9k", "list": [{"idstr": "4", "text_raw": "列表"}], "tip": "x"}},
            "4",
            "列表",
        ),
        (
            {"comments": [{"idstr": "5", "text": "评论", "status": {"text": "原文"}}], "total_number": 1},
            "5",
            "评论",
        ),
        (
            {"feed": [{"post": BLUESKY_VIEW, "reason": {"by": {}}}], "cursor": "a"},
            BLUESKY_VIEW["uri"],
            "view",
        ),
        (
            {
                "database": "d",
                "table": "t",
                "type": "update",
                "data": {"id": 6, "text": "new"},
                "old": {"text": "old"},
            },
            "6",
            "new",
        ),
        ({"for_user_id": "1", "tweet_create_events": [{"id_str": "7", "text": "hook"}]}, "7", "hook"),
        (
            {"data": {"id": "2", "text": "framed"}, "matching_rules": [], "received_at": "today"},
            "2",
            "framed",
        ),
        ({"id": 2, "text": "RT @a: cut…", "retweeted_status": {"id": 1, "text": "whole"}}, "2", "whole"),
        ({"id_str": "2", "full_text": "cut…", "note_tweet": {"text": "whole"}}, "2", "whole"),
        ({"id": 3, "data": "doccano", "label": ["a"]}, "3", "doccano"),
        ({"id": 8, "annotations": [], "data": {"text": "task"}}, "8", "task"),
        ({"code": 0, "msg": "ok", "data": [{"id": 9, "content": "wrapped"}]}, "9", "wrapped"),
    ],
)
def test_other_messages_of_the_known_shapes(message, post_id, text):
    assert read(message) == [("post", post_id, text)]


def test_a_message_with_several_posts_gives_each_or_is_rejected_whole():
    posts = [{"id": "1", "text": "one"}, {"id": "2", "text": "two"}]
    assert read({"data": posts}) == read(posts) == [("post", "1", "one"), ("post", "2", "two")]
    assert read([*posts, {"id": "3"}]) == read({"data": [*posts, {"id": "3"}]}) == [("reject", "3", "")]


def nested(depth):
    return {"payload": nested(depth - 1)} if depth else {"text": "secret"}


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (b"secret words", "not JSON"),
        (b'{"text": "secret \xff"}', "not UTF-8"),
        (b'{"blurb": "secret"}', "--text-field"),
        (b'{"meta": {"key": 1}, "did": "a", "limit": 9, "blurb": "secret"}', "--text-field"),
        (b'{"text": null}', "is null"),
        (b'{"text": ["secret"]}', "not a string"),
        (b'{"ok": 1, "data": {"cards": [{"card_type": 9, "blog": "secret"}]}}', "--text-field"),
        (b"null", "--text-field"),
        (b'{"body": "secret", "comment": "secret"}', "'comment' and 'body'"),
        (b'{"text": "' + b"secret" * 200_000 + b'"}', "--max-message-bytes"),
        (b'{"text": "secret", "a":' + b"[" * 200_000, "nested too deeply"),
        (json.dumps(nested(20)).encode(), "envelopes"),
    ],
    ids=range(12),
)
def test_a_reject_names_its_cause_and_never_quotes_the_post(value, reason):
    (reading,) = readings_of(value, max_bytes=1 << 20)
    assert reading.outcome == "reject"
    assert reason in reading.reason
    assert "secret" not in reading.reason


@pytest.mark.parametrize("options", [{}, {"text_field": "blurb"}, {"id_field": "key"}], ids=str)
@pytest.mark.parametrize(
    "row", [{"id": 4, "note_id": 5, "content": "好"}, {"_id": {"$oid": "a"}, "text": "hi"}]
)
@pytest.mark.parametrize(
    ("insert", "delete"),
    [
        (
            lambda row: {"op": "c", "before": None, "after": row},
            lambda row: {"op": "d", "before": row, "after": None},
        ),
        (lambda row: row | {"__deleted": "false"}, lambda row: row | {"__deleted": "true"}),
        *(
            (
                lambda row, kind=kinds[0], wrap=wrap: {
                    "id": 99,
                    "database": "d",
                    "type": kind,
                    "data": wrap(row),
                },
                lambda row, kind=kinds[1], wrap=wrap: {
                    "id": 98,
                    "database": "d",
                    "type": kind,
                    "data": wrap(row),
                },
            )
            for kinds, wrap in ((("INSERT", "DELETE"), lambda row: [row]), (("insert", "delete"), dict))
        ),
    ],
    ids=["debezium", "unwrapped", "canal", "maxwell"],
)
def test_a_deleted_row_is_never_a_post_and_has_its_posts_id(insert, delete, row, options):
    row = row | {"blurb": "words", "key": "k"}
    expected = "k" if "id_field" in options else str(row.get("id", "a"))
    assert [reading[:2] for reading in read(insert(row), **options)] == [("post", expected)]
    assert read(delete(row), **options) == [("delete", expected, "")]


def test_a_path_through_an_envelope_also_finds_the_deleted_rows_id():
    options = {"text_field": "after.blurb", "id_field": "after.key", "keep": ("after.blurb",)}
    deletion = {"op": "d", "before": {"id": 1, "key": "k", "blurb": "old"}, "after": None}
    assert (read(deletion, **options), kept(deletion, **options)) == ([("delete", "k", "")], [[None]])
    assert read({"op": "d", "before": {"id": 1}, "after": None}, **options)[0][0] == "reject"


@pytest.mark.parametrize(
    "message",
    [
        {"data": {"delete": {"tweet": {"id": "7", "author_id": "1"}, "event_at": "2026-01-01T00:00:00Z"}}},
        {"data": {"event_type": "post.delete", "event_uuid": "9", "payload": {"id": "7", "author_id": "1"}}},
        {"id": "7", "action": "delete", "created_at": "2026-01-01T00:00:00Z", "reason": "deleted"},
        {"for_user_id": "1", "tweet_delete_events": [{"status": {"id": "7", "user_id": "1"}}]},
        {"id": 99, "text": {"type": "status", "event": "delete", "status": {"id": 7}}},
    ],
)
def test_platforms_deletes_carry_the_posts_id(message):
    assert read(message) == [("delete", "7", "")]


@pytest.mark.parametrize("message", NOTICES, ids=range(len(NOTICES)))
def test_a_notice_is_skipped_only_when_it_is_recognised_whole(message):
    assert read(message) == read(message, text_field="blurb") == [("skip", None, "")]
    assert read(message | {"blurb": "words"})[0][0] == "reject"
    assert read(message | {"blurb": "words"}, text_field="blurb")[0][::2] == ("post", "words")
    for key in message:  # The unknown text key may have the name of any of the notice's own.
        assert read({key: "some words"})[0][0] != "skip"


def test_a_text_that_debezium_could_not_send_is_no_post():
    assert read({"id": 1, "blurb": UNAVAILABLE}, text_field="blurb") == [("skip", None, "")]


@pytest.mark.parametrize("key", ["data", "payload", "post", "after", "list"])
def test_one_common_key_does_not_make_a_message_an_envelope(key):
    for own in (
        {"blurb": "words"},
        {"msg": "words"},
        {"status": "deleted"},
        {"id": 1},
        {"story": {"blurb": "words"}},
    ):
        assert read(own | {key: {"id": 2, "text": "a button's caption"}})[0][0] == "reject"


@pytest.mark.parametrize(
    "case",
    [case for case in feed_cases() if case["expect"]["outcome"] == "post"],
    ids=lambda case: case["case"],
)
def test_pinning_the_format_that_was_recognised_changes_nothing(case):
    (reading,) = readings_of(case_bytes(case))
    assert read(case_bytes(case), format=reading.format.name) == [("post", reading.id, reading.text)]


@pytest.mark.parametrize(
    ("message", "options"),
    [
        ({"id": 1, "text": "a", "lang": "en"}, {}),
        ({"post_id": 1, "Review": "a"}, {}),
        ({"doc": {"key": 1, "blurb": "a"}}, {"text_field": "doc.blurb", "id_field": "doc.key"}),
        ({"id_str": "1", "text": "a"}, {}),
        ({"data": {"id": "1", "text": "a"}}, {}),
    ],
)
def test_the_usual_shapes_take_the_quick_paths(monkeypatch, message, options):
    reader = BatchReader(ReadOptions(**options))
    reader.read([encoded(message)])
    monkeypatch.delattr(Reader, "read_each")
    readings = reader.read([encoded(message)])
    assert (readings.ids, list(readings.texts)) == (["1"], ["a"])


def test_dotted_paths_and_pinned_formats():
    message = {"meta": {"key": 5900000000000000001}, "items": [{"blurb": "hello"}], "text": "decoy"}
    assert read(message, text_field="items.0.blurb", id_field="meta.key") == [
        ("post", "5900000000000000001", "hello")
    ]
    assert read(message, text_field="items.1.blurb")[0][0] == "reject"
    assert read([7, "hello"], text_field="1", id_field="0") == [("post", "7", "hello")]
    assert read({"ok": 1, "title": "own", "data": [{"text": "a"}, {"text": "b"}]}, text_field="title") == [
        ("post", None, "own")
    ]
    assert read(b'{"not parsed', format="text") == [("post", None, '{"not parsed')]
    assert read({"id": 1, "text": "a &amp; b"}, format="twitter") == [("post", "1", "a & b")]
    assert read({"id": 1, "id_str": "2", "text": "a &amp; b"}, format="flat") == [("post", "1", "a &amp; b")]


def test_a_path_through_a_list_gives_a_post_for_each_item():
    message = {
        "query": "soup",
        "hits": [{"key": 1, "doc": {"blurb": "a"}}, {"key": 2, "doc": {"blurb": "b"}}],
    }
    assert read(message, text_field="hits.doc.blurb", id_field="hits.key") == [
        ("post", "1", "a"),
        ("post", "2", "b"),
    ]


def test_kept_fields_keep_their_digits():
    message = b'{"text": "", "user": {"id": 12345678901234567890123}, "geo": [\n1.10]}'
    assert kept(message, keep=("user.id", "geo", "absent")) == [[b"12345678901234567890123", b"[1.10]", None]]


def test_in_a_page_each_post_keeps_its_own_value():
    page = {
        "data": [
            {"id": "1", "text": "a", "author_id": "ann"},
            {"id": "2", "text": "b"},
            {"id": "3", "text": "c", "author_id": "bo"},
        ],
        "includes": {"users": [{"id": "ann"}, {"id": "bo"}]},
        "meta": {"result_count": 3},
    }
    for path in ("author_id", "data.author_id", "data.0.author_id"):
        assert kept(page, keep=(path,)) == [[b'"ann"'], [None], [b'"bo"']]
    assert kept(page, keep=("meta.result_count", "includes.users.0.id")) == [[b"3", None]] * 3
    assert kept({"id": 9, "database": "d", "type": "INSERT", "data": page["data"]}, keep=("id",)) == [
        [b'"1"'],
        [b'"2"'],
        [b'"3"'],
    ]


@pytest.mark.parametrize(
    ("name", "details"),
    [
        ("tw1_html_entities", ("twitter", "9100001", "2024-03-05 08:15:02", "en")),
        ("x2_reply_with_includes", ("twitter", "9100001", None, None)),
        ("wb_commercial_push_envelope", ("weibo", "7700000001", "2024-03-05 08:15:02", None)),
        ("mwb_emoticon_alt", ("weibo", "7700000001", None, None)),  # Its time has no year.
        ("weibospider_kafka_original", ("weibo", "7700000001", "2024-03-05 08:15:00", None)),
        ("bsky_jetstream_post", ("bluesky", "did:plc:zzinventedzzinvented2345", "2024-11-05 08:15:02", "en")),
        ("mastodon_ws_double_encoded", ("mastodon", "5501", "2024-03-05 08:15:02", "en")),
        ("connect_struct_envelope", (None, None, None, None)),
    ],
)
def test_a_post_gives_its_platform_author_time_and_language(name, details):
    (message,) = [case_bytes(case) for case in feed_cases() if case["case"] == name]
    reader = Reader(ReadOptions())
    for (post,) in (reader.read(message), reader.read(message)):  # The second takes the quick path.
        time = post.created_at and str(post.created_at).removesuffix("+00:00")
        assert (post.platform, post.author, time, post.language) == details


@pytest.mark.parametrize(
    ("time", "expected"),
    [
        (1709626502, 8),
        (1709626502000, 8),
        ("2024-03-05T16:15:02+08:00", 8),
        ("2024-03-05 16:15", None),
        ("soon", None),
    ],
)
def test_a_time_is_never_guessed(time, expected):
    (post,) = readings_of({"text": "a", "created_at": time})
    assert (post.created_at and post.created_at.hour) == expected
