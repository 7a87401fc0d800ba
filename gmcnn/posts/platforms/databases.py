"""Changes to a table of posts, from Debezium, Canal and Maxwell, and Kafka Connect's wrapper."""

from gmcnn.posts.node import Node
from gmcnn.posts.platforms.shape import Inner, Shape, holds
from gmcnn.posts.reading import Format, Post, Reading, Skip

DEBEZIUM, CANAL, CONNECT = Format("debezium"), Format("canal or maxwell"), Format("connect")

# Debezium sends this for a long Postgres column that an update left unchanged.
UNAVAILABLE = "__debezium_unavailable_value"
DELETION_MARKS = frozenset({"__deleted", "__op", "deleted", "is_deleted"})

_TRUE = (True, "true", "True", "TRUE", "1")
_ROW_CHANGES = ("insert", "update", "delete", "bootstrap-insert", "init")
_OTHER_CHANGES = ("table-", "database-", "bootstrap-start", "bootstrap-complete", "query", "tidb_watermark")


def is_marked_deleted(row: Node, reading: Reading) -> bool:
    """Debezium's unwrapped deletes keep their text, and Weibo's stubs hold an apology."""
    if DELETION_MARKS.isdisjoint(row.members):
        return False
    # These two names are too common to trust in a message of unknown shape.
    is_stub = type(reading) is Post and (row.value("deleted") in _TRUE or row.value("is_deleted") in _TRUE)
    return is_stub or row.value("__deleted") in _TRUE or row.value("__op") == "d"


def read_debezium(change: Node) -> Inner | Skip | None:
    operation = change.value("op")
    if operation == "d" and "before" in change.members:
        # It stands in for `after`, so that a path such as after.key gives the id that the post had.
        return Inner([Node(change.members["before"], change, "after")], deleted=True)
    if change.value("after") is not None:
        return Inner([change.child("after")])
    is_rowless = (
        operation in ("t", "m") and holds(change, "source", dict) and not holds(change, "message", str)
    )
    return Skip(reason="a change with no row") if is_rowless else None


def read_heartbeat(node: Node) -> Skip | None:
    return Skip(reason="a heartbeat") if holds(node, "ts_ms", int) else None


def read_canal_or_maxwell(change: Node) -> Inner | Skip | None:
    kind = str(change.value("type")).lower()
    if change.value("isDdl") is True or kind.startswith(_OTHER_CHANGES):
        return Skip(reason="a change with no row")
    return (
        Inner([change.child("data")], deleted=kind == "delete")
        if kind in _ROW_CHANGES and "data" in change.members
        else None
    )


def read_connect(node: Node) -> Inner | Skip | None:
    payload = node.child("payload")
    if payload.content is not None:
        return Inner([payload])
    return None if holds(node, "schema", str) else Skip(reason="a tombstone")


ENVELOPES = [
    Shape(
        DEBEZIUM,
        "op after, op before, op source, before after, after source ts_ms",
        read_debezium,
        keys="ts_us ts_ns transaction message",
    ),
    Shape(DEBEZIUM, "ts_ms", read_heartbeat),
    Shape(
        CANAL,
        "database type",
        read_canal_or_maxwell,
        keys="id table data old def sql ts es isDdl pkNames mysqlType sqlType gtid position xid commit "
        "server_id thread_id schema_id _tidb",
    ),
    Shape(CONNECT, "schema payload", read_connect),
]
