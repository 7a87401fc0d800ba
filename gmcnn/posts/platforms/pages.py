"""Answers of APIs that hold a post or a list of posts, and Label Studio's tasks."""

from collections.abc import Sequence

from gmcnn.posts.node import Node
from gmcnn.posts.platforms import weibo, x
from gmcnn.posts.platforms.shape import Inner, Shape, holds
from gmcnn.posts.reading import Format, Skip

PAGE, LABEL_STUDIO = Format("page"), Format("label studio")

_WEIBO_HOLDERS = ("cards", "statuses", "list", "comments", "reposts", "weibo", "data")
_HOLDERS = (*_WEIBO_HOLDERS, "payload", "feed", "posts", "records", "post", "tweet")
_WEIBO_PAGING = (
    "ok msg cardlistInfo total total_number since_id max_id max_id_type max scheme showAppTips hasvisible "
    "next_cursor previous_cursor next_cursor_str previous_cursor_str since_id_str max_id_str marks interval"
)
# What may stand beside the posts: the paging of X, Twitter and Bluesky, and why a post is in a Bluesky feed.
_PAGING = f"{x.FRAME_KEYS} search_metadata cursor hitsTotal $type"
_BESIDE = {*_HOLDERS, *_PAGING.split(), "reason", "reply", "feedContext", "reqId"}
_STRUCTURES = (*_HOLDERS, *x.FRAME_KEYS.split(), "reason", "reply")
_SUCCESS = ("", "ok", "OK", "success", "Success", "成功")


def _holders(node: Node, names: tuple[str, ...]) -> list[Node]:
    """None beside an id, which marks the message as a post of its own."""
    found = () if "id" in node.members else (node.child(key).opened() for key in names if key in node.members)
    return [holder for holder in found if type(holder.content) in (dict, list)]


def read_weibo_page(node: Node) -> Inner | Skip | None:
    if type(node.value("ok")) in (dict, list, str) or not (holders := _holders(node, _WEIBO_HOLDERS)):
        return None
    return Inner(_posts_in(holders[0]), "weibo")


def read_x_page(node: Node) -> Inner | None:
    data = bytes(node.members["data"])
    has_signature = b'"edit_history_' in data or not node.members.keys().isdisjoint(
        ("matching_rules", "includes")
    )
    is_from_x = has_signature or node.members.keys() <= set(x.FRAME_KEYS.split())
    return (
        Inner(holders, "x")
        if is_from_x and (holders := _holders(node, ("data",))) and not _has_words(node, _STRUCTURES)
        else None
    )


def read_page(node: Node) -> Inner | None:
    """With no signature to go by, there must be nothing beside the posts that could be a text."""
    holders = _holders(node, _HOLDERS)
    others = [node.value(key) for key in node.members.keys() - _BESIDE]
    is_alone = all(type(value) not in (str, dict, list) or value in _SUCCESS for value in others)
    return (
        Inner(_posts_in(holders[0]))
        if len(holders) == 1 and is_alone and not _has_words(node, _STRUCTURES)
        else None
    )


def _has_words(node: Node, keys: Sequence[str]) -> bool:
    """Whether a key that should hold a structure holds a string."""
    return any(type(node.child(key).opened().content) is str for key in keys if key in node.members)


def _posts_in(holder: Node) -> list[Node]:
    return weibo.statuses_in(holder) if holder.key == "cards" else [holder]


def read_task(task: Node) -> Inner | None:
    return Inner([task.child("data")], id=task.child("id").text()) if holds(task, "data", dict) else None


ENVELOPES = [
    Shape(LABEL_STUDIO, "id data annotations, id data completions", read_task),
    Shape(
        weibo.WEIBO,
        "ok data, ok statuses, cards cardlistInfo, user weibo, list since_id, list total, "
        "data max_id, data max, " + ",".join(f"{holder} total_number" for holder in _WEIBO_HOLDERS),
        read_weibo_page,
        keys=_WEIBO_PAGING,
    ),
    Shape(x.X, "data", read_x_page, keys=x.FRAME_KEYS),
    Shape(PAGE, ",".join(_HOLDERS), read_page, keys=_PAGING),
]
