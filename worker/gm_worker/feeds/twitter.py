"""Twitter's API v1.1: tweets, and the notices that share their stream."""

from msgspec import Raw, Struct

from gm_worker.feeds.markup import unescape
from gm_worker.feeds.reading import TEXT_KEYS, Id, Reading, Shape, delete, post, skip

_NOTICES = {
    *("delete", "limit", "scrub_geo", "status_withheld", "user_withheld", "disconnect", "warning"),
    *("friends", "friends_str", "control", "user_delete", "user_undelete", "user_protect"),
    *("user_unprotect", "user_suspend", "user_unsuspend", "target_object"),
}


class Tweet(Struct, gc=False):
    id_str: str | None = None
    id: Id = None
    text: str | None = None
    full_text: str | None = None
    extended_tweet: "Tweet | None" = None
    retweeted_status: "Tweet | None" = None


class Deletion(Struct):
    status: Tweet | None = None


class Notice(Struct):
    delete: Deletion | None = None
    limit: dict[str, Raw] | None = None


def read_tweet(tweet: Tweet) -> Reading | None:
    text = (tweet.retweeted_status and _whole_text(tweet.retweeted_status)) or _whole_text(tweet)
    return None if text is None else post(tweet.id_str or tweet.id, unescape(text))


def _whole_text(tweet: Tweet) -> str | None:
    extended = tweet.extended_tweet.full_text if tweet.extended_tweet else None
    return extended or (tweet.text if tweet.full_text is None else tweet.full_text)


def read_notice(notice: Notice) -> Reading:
    if notice.delete and notice.delete.status:
        return delete(notice.delete.status.id_str or notice.delete.status.id)
    return skip("a stream notice")


SHAPES = [
    Shape("twitter", Tweet, read_tweet, {"id_str", "full_text", "extended_tweet"}, unless={"idstr"}),
    Shape("twitter", Notice, read_notice, _NOTICES, unless={*TEXT_KEYS, "id"}),
]
