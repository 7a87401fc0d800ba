"""Twitter's API v1.1 with the notices of its streams and webhooks, its archives, and twscrape."""

from msgspec import Struct

from gmcnn.posts.node import Node
from gmcnn.posts.platforms.markup import unescape
from gmcnn.posts.platforms.shape import Id, Inner, Shape, Shortcut, holds, id_text
from gmcnn.posts.reading import Delete, Format, Post, Skip

TWITTER = Format("twitter", "twitter", author=("user.id_str", "user.id"), time=("created_at", "date"))

# Each notice is an object that has this key.
_NOTICES = {
    "limit": "track",
    "scrub_geo": "up_to_status_id",
    "control": "control_uri",
    "delete": "favorite",
    **dict.fromkeys(("disconnect", "warning"), "code"),
    **dict.fromkeys(("status_withheld", "user_withheld"), "withheld_in_countries"),
    **{f"user_{act}": "id" for act in ("delete", "undelete", "protect", "unprotect", "suspend", "unsuspend")},
}
_OTHER_WEBHOOKS = "favorite_events follow_events block_events mute_events direct_message_events user_event"


class Tweet(Struct, gc=False):
    id_str: str | None = None
    id: Id = None
    text: str | None = None
    full_text: str | None = None
    lang: str | None = None
    extended_tweet: "Tweet | None" = None
    note_tweet: "Tweet | None" = None
    retweeted_status: "Tweet | None" = None


class Scraped(Struct, gc=False, rename={"text": "rawContent", "retweeted": "retweetedTweet"}):
    text: str
    id: Id = None
    lang: str | None = None
    retweeted: "Scraped | str | None" = None


def read_tweet(tweet: Tweet) -> Post | None:
    text = (tweet.retweeted_status and _whole_text(tweet.retweeted_status)) or _whole_text(tweet)
    return None if text is None else Post(tweet.id_str or id_text(tweet.id), unescape(text), tweet.lang)


def _whole_text(tweet: Tweet) -> str | None:
    longer = tweet.note_tweet or tweet.extended_tweet
    return (
        (longer and _whole_text(longer))
        or tweet.full_text
        or (tweet.full_text if tweet.text is None else tweet.text)
    )


def read_retweet(tweet: Tweet) -> Post | None:
    """With so few keys, only its text tells it from a Weibo repost."""
    return read_tweet(tweet) if (tweet.text or "").startswith("RT @") else None


def read_scraped(tweet: Scraped) -> Post:
    source = tweet.retweeted if isinstance(tweet.retweeted, Scraped) else tweet
    return Post(id_text(tweet.id), unescape(source.text), tweet.lang)


def read_deletion(node: Node) -> Delete | None:
    post_id = node.at("delete.status.id_str") or node.at("delete.status.id")
    return Delete(post_id.text()) if post_id else None


def read_notice(node: Node) -> Skip | None:
    is_known = [
        holds(node, key, list) if key.startswith("friends") else _NOTICES[key] in node.child(key).members
        for key in node.members.keys() - {"timestamp_ms"}
        if key in _NOTICES or key.startswith("friends")
    ]
    return Skip(reason="a stream notice") if all(is_known) else None


def read_event(node: Node) -> Skip | None:
    is_between_accounts = all("screen_name" in node.child(key).members for key in ("source", "target"))
    return Skip(reason="a stream notice") if is_between_accounts else None


def read_webhook(node: Node) -> Inner | Skip | None:
    if holds(node, "tweet_create_events", list):
        return Inner([node.child("tweet_create_events")], "twitter")
    if holds(node, "tweet_delete_events", list):
        return Inner(
            [event.at("status") or event for event in node.child("tweet_delete_events").items()], deleted=True
        )
    return None if node.members.keys().isdisjoint(_OTHER_WEBHOOKS.split()) else Skip(reason="not a post")


_TEXTS = ("extended_tweet.full_text", "full_text", "text")
_SHORTCUT = Shortcut(
    ids="id_str id",
    texts=" ".join([*(f"retweeted_status.{path}" for path in _TEXTS), *_TEXTS]),
    languages="lang",
    unread="retweeted_status.id_str retweeted_status.id retweeted_status.lang",
)

POSTS = [
    Shape(TWITTER, "rawContent", read_scraped, Scraped),
    Shape(
        TWITTER,
        "id_str, full_text, extended_tweet, retweeted_status lang, retweeted_status entities",
        read_tweet,
        Tweet,
        shortcut=_SHORTCUT,
    ),
    Shape(TWITTER, "text retweeted_status", read_retweet, Tweet),
]
ASSUMED = Shape(TWITTER, "text", read_tweet, Tweet)
ENVELOPES = [
    Shape(TWITTER, "delete", read_deletion),
    Shape(TWITTER, ",".join([*_NOTICES, "friends", "friends_str"]), read_notice, keys="timestamp_ms"),
    Shape(TWITTER, "event source target", read_event, keys="created_at target_object"),
    Shape(TWITTER, "for_user_id", read_webhook, keys=f"{_OTHER_WEBHOOKS} users apps"),
]
