"""Kafka Connect's and Debezium's wrappers, and the pages of Weibo's and Twitter's APIs."""

from msgspec import Raw, Struct, json

from gm_worker.feeds.reading import TEXT_KEYS, Inner, Reading, Shape, delete, raw_id, skip

# Debezium sends this for a long Postgres column that an update left unchanged.
UNAVAILABLE = "__debezium_unavailable_value"

_ID_COLUMNS = ("id_str", "idstr", "comment_id", "note_id", "id", "_id")
_NULL = Raw(b"null")


class Change(Struct, gc=False):
    op: str | None = None
    before: Raw = _NULL
    after: Raw = _NULL


class Wrapper(Struct, gc=False):
    payload: Raw = Raw()
    data: Raw = Raw()


class Unwrapped(Struct, gc=False, rename={"is_deleted": "__deleted"}):
    """A row that Debezium has taken out of its envelope."""

    is_deleted: str | bool | None
    id: Raw = Raw()


class Page(Struct, gc=False):
    statuses: Raw = Raw()
    cards: Raw = Raw()
    weibo: Raw = Raw()


class Heartbeat(Struct, forbid_unknown_fields=True):
    ts_ms: int


def read_change(change: Change) -> Reading | Inner | None:
    if change.op == "d":
        return delete(_row_id(change.before))
    if change.after != _NULL:
        return Inner(change.after)
    return skip("a change with no row") if change.op in ("t", "m", "u") else None


def _row_id(row: Raw) -> str | None:
    """Only the id is ever taken from `before`."""
    if memoryview(row)[:1] == b'"':
        row = Raw(json.decode(row, type=str).encode())
    columns = json.decode(row, type=dict[str, Raw] | None) or {}
    return next(filter(None, (raw_id(columns[name]) for name in _ID_COLUMNS if name in columns)), None)


def read_wrapper(wrapper: Wrapper) -> Reading | Inner | None:
    content = wrapper.payload or wrapper.data
    if content == _NULL:
        return skip("a tombstone")
    return Inner(content) if content else None


def read_page(page: Page) -> Inner | None:
    posts = page.statuses or page.cards or page.weibo
    return Inner(posts) if posts else None


def read_unwrapped(row: Unwrapped) -> Reading | None:
    return delete(raw_id(row.id)) if row.is_deleted in ("true", True) else None


SHAPES = [
    Shape("page", Page, read_page, {"statuses", "cards", "weibo"}, unless=TEXT_KEYS),
    Shape("debezium", Unwrapped, read_unwrapped, {"__deleted"}),
    Shape(
        "debezium",
        Heartbeat,
        lambda _: skip("a heartbeat"),
        {"ts_ms"},
        unless={*TEXT_KEYS, "id", "op", "after", "payload"},
    ),
    Shape("debezium", Change, read_change, {"op", "after"}, unless=TEXT_KEYS),
    Shape("connect", Wrapper, read_wrapper, {"payload", "ok"}, unless=TEXT_KEYS),
]
