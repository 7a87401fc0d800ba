"""Takes the usual post from a message's members by its shape's Shortcut, so its text is never an object."""

from functools import reduce
from typing import Any, NamedTuple, get_args

import msgspec
import numpy as np
from msgspec import Raw, Struct

from gmcnn.compiled.jit import inlined
from gmcnn.compiled.json_strings import Marks, decode_string
from gmcnn.compiled.json_syntax import COMMA, OPEN_OBJECT, QUOTE, byte_at
from gmcnn.compiled.octets import SPARE_BYTES, append, bytes_within, lowest_bit
from gmcnn.posts.platforms.databases import UNAVAILABLE
from gmcnn.posts.platforms.markup import unescape
from gmcnn.posts.platforms.shape import Shortcut
from gmcnn.posts.skimming.cutting import KEY_BITS, Message, struct_in
from gmcnn.text.packing import MAX_CHARACTERS, Packed

_ID, _TEXT, _LANGUAGE, _UNREAD, _RAW, _OBJECT = range(6)
_LONGEST_NAME = 32  # Bytes of an id or a language.
_ROOM_A_POST = 600  # Characters, on average.
_NULL = np.frombuffer(b"null".ljust(SPARE_BYTES), np.uint8)


class Roles(NamedTuple):
    """Of the members that a plain post may have. The first of a role is the one to take."""

    paths: np.ndarray
    roles: np.ndarray
    takes_number: np.ndarray
    marks: Marks
    placeholder: tuple[int, int] = (ord(UNAVAILABLE[0]), len(UNAVAILABLE))  # A text like it may be no post.


class PlainPosts(NamedTuple):
    rows: np.ndarray
    texts: Packed
    names: np.ndarray  # A JSON list of each one's id and language.
    sizes: np.ndarray  # How many posts, characters and bytes of names there are so far.

    @classmethod
    def allocate(cls, most: int) -> "PlainPosts":
        rows, starts, ends = np.empty((3, most), np.int64)
        texts = Packed(np.empty(most * _ROOM_A_POST + MAX_CHARACTERS, np.uint32), starts, ends)
        names = np.empty(most * 2 * (_LONGEST_NAME + 3) + SPARE_BYTES, np.uint8)
        return cls(rows, texts, names, np.zeros(3, np.int64))

    def columns(self) -> tuple[np.ndarray, list[Any], Packed, list[Any]]:
        """The rows, ids, texts and languages."""
        count, characters, size = self.sizes.tolist()
        names = msgspec.json.decode(b"[%b]" % self.names[1:size].tobytes())
        texts = self.texts.select(slice(count))._replace(codes=self.texts.codes[:characters])
        return self.rows[:count], names[::2], texts, names[1::2]


def plan_roles(shortcut: Shortcut, root: type[Struct], keys: list[str]) -> Roles:
    named = (shortcut.ids, shortcut.texts, shortcut.languages, shortcut.unread)
    roles = {tuple(path.split(".")): role for role, paths in enumerate(named) for path in paths.split()}
    kinds = {path: reduce(_kind_of_member, path, root) for path in roles}
    roles |= {path: _RAW for path in roles if kinds[path] is Raw}
    roles |= {path[:steps]: _OBJECT for path in roles for steps in range(1, len(path))}
    numbers = [reduce(lambda above, key: above << KEY_BITS | keys.index(key) + 1, path, 0) for path in roles]
    takes_number = [int in get_args(kinds.get(path)) for path in roles]
    marks = Marks.of(shortcut.marks, {entity: unescape(entity) for entity in shortcut.entities.split()})
    return Roles(
        np.array(numbers, int), np.array([*roles.values()], int), np.array(takes_number, bool), marks
    )


def _kind_of_member(kind: Any, key: str) -> Any:
    fields = msgspec.structs.fields(struct_in(kind))  # type: ignore[arg-type]
    return next(field.type for field in fields if field.encode_name == key)


@inlined
def take_plain(message: Message, count: int, plan: Roles, row: int, posts: PlainPosts) -> bool:
    """Adds the message's post, if it is a plain one. `count` is of its members."""
    json, members, codes, none = message.json, message.members, posts.texts.codes, len(plan.paths)
    seen, characters, text_start, text_end, is_marked = 0, posts.sizes[1], 0, 0, False
    id_rank = text_rank = language_rank = none
    id_member = language_member = -1
    for member in range(count):
        path, start, end = members[member, 0], members[member, 1], members[member, 2]
        rank, first = _rank_of(path, plan), byte_at(json, start)
        if seen >> rank & (rank < none):  # A key that comes twice.
            return False
        seen |= 1 << rank
        if first == ord("n"):
            continue
        if rank == none:
            return False
        role = plan.roles[rank]
        if role == _TEXT:
            if first != QUOTE or characters + end - start + SPARE_BYTES > len(codes):
                return False
            size, has_mark = decode_string(json, start + 1, end - 1, plan.marks, codes, characters)
            if size <= characters:
                return False
            if rank < text_rank:
                text_rank, text_start, text_end, is_marked = rank, characters, size, has_mark
            characters = size
        elif role == _OBJECT:
            if first != OPEN_OBJECT:
                return False
        elif role != _RAW and not _is_name(json, start, end, plan.takes_number[rank]):
            return False
        elif role == _ID and rank < id_rank:
            id_rank, id_member = rank, member
        elif role == _LANGUAGE and rank < language_rank:
            language_rank, language_member = rank, member
    length = text_end - text_start
    if id_member < 0 or is_marked or not 0 < length < MAX_CHARACTERS:
        return False
    if codes[text_start] == plan.placeholder[0] and length == plan.placeholder[1]:
        return False
    place = posts.sizes[0]
    posts.rows[place], posts.texts.starts[place], posts.texts.ends[place] = row, text_start, text_end
    names = _add_name(
        message, language_member, posts.names, _add_name(message, id_member, posts.names, posts.sizes[2])
    )
    posts.sizes[0], posts.sizes[1], posts.sizes[2] = place + 1, characters, names
    return True


@inlined
def _rank_of(path: int, plan: Roles) -> int:
    for rank in range(len(plan.paths)):
        if plan.paths[rank] == path:
            return rank
    return len(plan.paths)


@inlined
def _is_name(json: np.ndarray, start: int, end: int, takes_number: bool) -> bool:
    """Whether it is a short string of ASCII, or a whole number from 1."""
    size, first = end - start, byte_at(json, start)
    if first == QUOTE:
        return 2 < size <= min(lowest_bit(bytes_within(json, start, 128, 255)), _LONGEST_NAME)
    digits = lowest_bit(~bytes_within(json, start, ord("0"), ord("9")))
    return takes_number and first != ord("0") and size == digits <= _LONGEST_NAME


@inlined
def _add_name(message: Message, member: int, names: np.ndarray, size: int) -> int:
    """Appends a comma, and the member's value as a string."""
    names[size], names[size + 1] = COMMA, QUOTE
    if member < 0:
        return append(_NULL, 0, 4, names, size + 1)
    start, end = message.members[member, 1], message.members[member, 2]
    quotes = byte_at(message.json, start) == QUOTE
    longer = append(message.json, start + quotes, end - quotes, names, size + 2)
    names[longer] = QUOTE
    return longer + 1
