"""Notices of every kind, and short ways to read a message."""

import json

from gmcnn.posts.columns import ReadOptions
from gmcnn.posts.reader import Reader

NOTICES = [
    {"limit": {"track": 1, "timestamp_ms": "1"}},
    {"warning": {"code": "FALLING_BEHIND", "percent_full": 60}},
    {"friends": [1, 2]},
    {
        "event": "favorite",
        "source": {"screen_name": "a"},
        "target": {"screen_name": "b"},
        "target_object": {},
    },
    {"for_user_id": "1", "favorite_events": [{}]},
    {"errors": [{"title": "operational-disconnect"}]},
    {"meta": {"result_count": 0}},
    {"data": []},
    {"data": {"event_type": "like.create", "event_uuid": "9", "filter": {}, "payload": {"id": "1"}}},
    {"data": {"user_suspend": {"user": {"id": "1"}, "event_at": "2026-01-01T00:00:00Z"}}},
    {"ok": 0, "msg": "这里还没有内容", "data": {"cards": []}},
    {"ok": 1, "data": {"cardlistInfo": {}, "cards": [{"card_type": 58, "name": "暂无更多"}]}},
    {"did": "did:plc:a", "time_us": 1, "kind": "commit", "commit": {"collection": "app.bsky.feed.like"}},
    {"did": "did:plc:a", "time_us": 1, "kind": "identity", "identity": {"handle": "a"}},
    {"uri": "at://did:plc:a/app.bsky.graph.follow/1", "cid": "b", "value": {"subject": "did:plc:b"}},
    {"stream": ["user"], "event": "notification", "payload": '{"id": "1"}'},
    {"schema": None, "payload": None},
    {"schema": {}, "payload": {"ts_ms": 1}},
    {"op": "t", "before": None, "after": None, "source": {"table": "posts"}, "ts_ms": 1},
    {"id": 1, "database": "d", "table": "t", "type": "ALTER", "isDdl": True, "data": None, "sql": "alter t"},
    {"database": "d", "table": "t", "type": "bootstrap-start", "ts": 1, "data": {}},
]


def encoded(message):
    return message if isinstance(message, bytes) else json.dumps(message).encode()


def readings_of(message, **options):
    return Reader(ReadOptions(**options)).read(encoded(message))


def read(message, **options):
    return [(reading.outcome, reading.id, reading.text) for reading in readings_of(message, **options)]


def kept(message, **options):
    reader = Reader(ReadOptions(**options))
    fields = map(reader.kept_fields, reader.read(encoded(message)))
    return [[value and bytes(value) for value in own.values()] for own in fields]
