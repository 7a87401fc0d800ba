"""X's API v2 by its old and new names: posts, frames, activity and compliance events, and twarc's forms."""

from dataclasses import replace
from functools import lru_cache

from msgspec import Raw, Struct, json

from gmcnn.posts.node import Node
from gmcnn.posts.platforms.markup import unescape
from gmcnn.posts.platforms.shape import Id, Inner, Shape, Shortcut, holds, id_text
from gmcnn.posts.reading import Delete, Format, Post, Skip

X = Format("x", "twitter", author=("author_id", "author.id"))

FRAME_KEYS = "data includes meta errors matching_rules __twarc"

_COMPLIANCE = (
    "delete drop undrop withheld tweet_edit scrub_geo public_tweet_notice public_tweet_unviewable "
    "user_delete user_undelete user_protect user_unprotect user_suspend user_unsuspend "
    "user_withheld user_profile_modification"
)
_OTHER_ACTIVITY = (
    "like.",
    "follow.",
    "profile.",
    "dm.",
    "chat.",
    "mute.",
    "block.",
    "spaces.",
    "news.",
    "oauth.",
)


class Note(Struct, gc=False):
    text: str | None = None


class Item(Struct, gc=False):
    """A post, or a reference to one. twarc's flattened form puts the whole post in the reference."""

    id: Id = None
    type: str | None = None
    text: str | None = None
    lang: str | None = None
    note_tweet: Note | None = None
    note_post: Note | None = None
    referenced_tweets: "list[Item] | str | None" = None
    referenced_posts: "list[Item] | str | None" = None

    def whole_text(self) -> str | None:
        note = self.note_post or self.note_tweet
        return (note.text if note else None) or self.text

    def reposted(self) -> "Item | None":
        for reference in self.referenced_posts or self.referenced_tweets or ():
            if isinstance(reference, Item) and reference.type in ("retweeted", "reposted"):
                return reference
        return None


class Frame(Struct, gc=False, forbid_unknown_fields=True, rename={"twarc": "__twarc"}):
    data: Item
    includes: Raw = Raw()  # Read only for a repost.
    errors: Raw = Raw()
    matching_rules: Raw = Raw()
    twarc: Raw = Raw()


class Includes(Struct):
    tweets: list[Item] = []
    posts: list[Item] = []


_decode_item, _decode_includes = json.Decoder(Item).decode, json.Decoder(Includes | None).decode


def _read(item: Item, originals: dict[str, Item]) -> Post | None:
    reference = item.reposted()
    text = (reference and originals.get(str(reference.id), reference).whole_text()) or item.whole_text()
    return None if text is None else Post(id_text(item.id), unescape(text), item.lang)


def _originals(includes: bytes | Raw) -> dict[str, Item]:
    found = _decode_includes(includes) or Includes()
    return {str(original.id): original for original in found.tweets + found.posts}


@lru_cache(1)  # The posts of a page come one after another.
def _originals_of(page: Node) -> dict[str, Item]:
    return _originals(page.members["includes"])


def read_frame(frame: Frame) -> Post | None:
    return _read(frame.data, _originals(frame.includes) if frame.includes and frame.data.reposted() else {})


def read_post(item: Item) -> Post | None:
    return None if item.reposted() else _read(item, {})


def read_repost(node: Node) -> Post | None:
    """The original may be in the page around it."""
    item = _decode_item(node.json)
    pages = [page for page in node.lineage() if "includes" in page.members]
    return _read(item, _originals_of(pages[-1]) if pages else {})


def read_activity(event: Node) -> Inner | Skip | None:
    kind = str(event.value("event_type"))
    if kind.startswith("post.") and kind.endswith((".create", ".delete")):
        return Inner([event.child("payload")], "x", kind.endswith(".delete"))
    return Skip(reason="not a post") if kind.startswith(_OTHER_ACTIVITY) else None


def read_compliance(node: Node) -> Delete | Skip | None:
    if post_id := node.at("delete.tweet.id"):
        return Delete(post_id.text())
    is_known = all("event_at" in node.child(key).members for key in node.members)
    return Skip(reason="a compliance notice") if is_known else None


def read_batch_result(node: Node) -> Delete | None:
    return Delete(node.child("id").text()) if node.value("action") == "delete" else None


def read_empty_frame(node: Node) -> Skip | None:
    """A frame with only errors, or a page with no results."""
    errors = node.child("errors").items() if holds(node, "errors", list) else []
    has_errors = errors and not any(error.members.keys().isdisjoint(("title", "code")) for error in errors)
    count = node.at("meta.result_count")
    is_known = has_errors if "errors" in node.members else count and count.content == 0
    is_plain = node.value("data") is None and type(node.value("meta")) is not str
    return Skip(reason="a frame with no post") if is_known and is_plain else None


_REFERENCES = "referenced_tweets, referenced_posts"

POSTS = [
    Shape(
        X,
        f"note_tweet, note_post, edit_history_tweet_ids, edit_history_post_ids, {_REFERENCES}, "
        "text author_id conversation_id, text author_id public_metrics",
        read_post,
        Item,
        shortcut=Shortcut("id", "text", "lang"),
    ),
    Shape(X, _REFERENCES, read_repost),
]
ASSUMED = Shape(X, "text", read_post, Item)
ENVELOPES = [
    Shape(
        replace(X, post="data"),
        "data",
        read_frame,
        Frame,
        shortcut=Shortcut(
            "data.id", "data.text", "data.lang", unread="includes errors matching_rules __twarc"
        ),
    ),
    Shape(X, "event_type event_uuid payload", read_activity, keys="filter tag includes"),
    Shape(X, _COMPLIANCE.replace(" ", ","), read_compliance),
    Shape(X, "id action reason created_at", read_batch_result),
    Shape(X, "errors, meta", read_empty_frame, keys="data __twarc"),
]
