"""Twitter's API v1.1: tweets, and the notices that share their stream."""

from msgspec import Raw, Struct, defstruct

from gm_worker.feeds.markup import unescape
from gm_worker.feeds.reading import TEXT_KEYS, Id, Reading, Shape, delete, post, skip

_NOTICES = {
    *("delete", "limit", "scrub_geo", "status_withheld", "user_withheld", "disconnect", "warning"),
    *("friends", "friends_str", "control", "user_delete", "user_undelete", "user_protect"),
    *("user_unprotect", "user_suspend", "user_unsuspend", "target_object"),
}
_BESIDE_NOTICES = ("event", "source", "target", "created_at", "timestamp_ms")


class Tweet(Struct, gc=False):
    id_str: str | None = None
    id: Id = None
    text: str | None = None
    full_text: str | None = None
    extended_tweet: "Tweet | None" = None
    retweeted_status: "Tweet | None" = None


class Deletion(Struct):
    status: Tweet | None = None


class DeleteNotice(Struct):
    delete: Deletion


# With any other key it may be a post of an unknown shape, which must not be skipped.
Notice = defstruct(
    "Notice",
    [(key, Raw, Raw()) for key in (*sorted(_NOTICES), *_BESIDE_NOTICES)],
    forbid_unknown_fields=True,
)


def read_tweet(tweet: Tweet) -> Reading | None:
    text = (tweet.retweeted_status and _whole_text(tweet.retweeted_status)) or _whole_text(tweet)
    return None if text is None else post(tweet.id_str or tweet.id, unescape(text))


def _whole_text(tweet: Tweet) -> str | None:
    extended = tweet.extended_tweet.full_text if tweet.extended_tweet else None
    return extended or (tweet.text if tweet.full_text is None else tweet.full_text)


def read_deletion(notice: DeleteNotice) -> Reading | None:
    status = notice.delete.status
    return delete(status.id_str or status.id) if status else None


SHAPES = [
    Shape("twitter", Tweet, read_tweet, {"id_str", "full_text", "extended_tweet"}, unless={"idstr"}),
    Shape("twitter", DeleteNotice, read_deletion, {"delete"}, unless={*TEXT_KEYS, "id"}),
    Shape("twitter", Notice, lambda _: skip("a stream notice"), _NOTICES, unless={*TEXT_KEYS, "id"}),
]
