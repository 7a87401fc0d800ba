"""Cuts a message down to the members that a struct has."""

from collections.abc import Set
from typing import Any, NamedTuple, get_args, get_origin

import msgspec
import numpy as np
from msgspec import Struct
from numba import uint64

from gmcnn.compiled import json_syntax as syntax
from gmcnn.compiled.jit import inlined
from gmcnn.compiled.json_syntax import CLOSE_OBJECT, COMMA, OPEN_OBJECT, QUOTE, after_spaces, byte_at
from gmcnn.compiled.octets import SPARE_BYTES, append
from gmcnn.compiled.perfect_hash import PerfectHash, find, span_key
from gmcnn.text.packing import pack

LARGEST_BYTES = 1 << 18
KEY_BITS = 8  # A path is its keys' numbers, as the digits of one number.

# What to do with a member. From 1 up, it is the struct by which to cut down the member's own object.
_DROP, _KEEP, _GIVE_UP = -1, -2, -3
_LONGEST_PATH = 1 << 6 * KEY_BITS
_MOST_MEMBERS = 64


class Cuts(NamedTuple):
    """Keys are numbered from 1, with 0 for any other. Struct 0 is the message's."""

    lengths: np.ndarray  # By first byte: a bit for each key's length, which rules out most others unhashed.
    numbers: PerfectHash
    actions: np.ndarray  # [struct, key]
    needed_bits: np.ndarray  # [key]
    all_needed: int


class Message(NamedTuple):
    """Working space for one."""

    json: np.ndarray
    stops: np.ndarray
    members: np.ndarray  # For each that is kept: its path, and where its value starts and ends.

    @classmethod
    def allocate(cls) -> "Message":
        size = LARGEST_BYTES + SPARE_BYTES
        return cls(
            np.zeros(size, np.uint8), np.empty(size, np.uint32), np.empty((_MOST_MEMBERS, 3), np.int64)
        )


def plan_cuts(root: type[Struct], needed: Set[str], forbidden: Set[str]) -> tuple[Cuts, list[str]]:
    """Also returns the keys. A struct's ALIKE names the Raw fields that hold another of its kind."""
    structs, wanted = [root, root], list[dict[str, int]]()  # The second is for a post inside the first.
    for struct in structs:  # It grows meanwhile.
        wanted.append({})
        for field in msgspec.structs.fields(struct):
            inner = struct if field.name in getattr(struct, "ALIKE", ()) else struct_in(field.type)
            structs += [inner] if inner and inner not in structs else []
            wanted[-1][field.encode_name] = structs.index(inner, 1) if inner else _KEEP
    wanted[0] |= dict.fromkeys(forbidden, _GIVE_UP)
    keys = sorted(set(needed).union(*wanted))
    actions = [_actions(struct, own, keys) for struct, own in zip(structs, wanted, strict=True)]
    spellings, lengths = [key.encode() for key in keys], np.zeros(256, np.int64)
    for spelling in spellings:
        lengths[spelling[0]] |= 1 << (len(spelling) & 31)
    hashed = pack([spelling.decode("latin-1") for spelling in spellings]).keys()
    numbers = PerfectHash.build(hashed, np.arange(len(keys)) + 1)
    bits = np.array([0, *(1 << sorted(needed).index(key) if key in needed else 0 for key in keys)])
    return Cuts(lengths, numbers, np.array(actions, np.int8), bits, int(bits.sum())), keys


def _actions(struct: type[Struct], own: dict[str, int], keys: list[str]) -> list[int]:
    otherwise = _GIVE_UP if struct.__struct_config__.forbid_unknown_fields else _DROP
    return [otherwise, *(own.get(key, otherwise) for key in keys)]


def struct_in(kind: Any) -> type[Struct] | None:
    """The struct that an object in such a field is decoded as."""
    choices = [kind] if get_origin(kind) in (None, list, dict) else get_args(kind)
    return next((one for one in choices if isinstance(one, type(Struct))), None)


@inlined
def cut_down(message: Message, length: int, cuts: Cuts, out: np.ndarray, size: int) -> tuple[int, int]:
    """Appends what is kept, and a comma. Returns the new size and the count of members, or zeros."""
    json, stops, members = message
    syntax.list_stops(json, length + 2, stops)
    at = after_spaces(json, 1)
    if byte_at(json, at) != OPEN_OBJECT:
        return 0, 0
    out[uint64(size)] = OPEN_OBJECT
    at, stop, size = after_spaces(json, at + 1), 1, size + 1
    found = count = struct = path = outer = 0  # `outer` has the struct at each step of the path.
    while at:
        start = at
        at, stop = syntax.after_string(json, stops, at, stop, False)
        key = _key_number(json, start + 1, at - 1, cuts)
        action, at = cuts.actions[uint64(struct), uint64(key)], syntax.after_colon(json, at)
        if key and not struct:
            found |= cuts.needed_bits[uint64(key)]
        if action != _DROP:
            if action == _GIVE_UP or count == _MOST_MEMBERS:
                break
            members[uint64(count), 0], members[uint64(count), 1] = path << KEY_BITS | key, at
            count += 1
            if action > 0 and path < _LONGEST_PATH and _has_members(json, at):
                size, at = append(json, start, at + 1, out, size), after_spaces(json, at + 1)
                struct, outer, path = action, outer << KEY_BITS | struct, path << KEY_BITS | key
                continue
        at, stop = syntax.after_value(json, stops, at, stop)
        if action != _DROP and at:
            size, members[uint64(count - 1), 2] = append(json, start, at, out, size) + 1, at
            out[uint64(size - 1)] = COMMA
        while byte_at(json, at) != COMMA:
            at = after_spaces(json, at)
            if byte_at(json, at) == CLOSE_OBJECT:
                size += byte_at(out, size - 1) != COMMA
                out[uint64(size - 1)], out[uint64(size)] = CLOSE_OBJECT, COMMA
                at, size = at + 1, size + 1
                if not struct:
                    is_whole = found == cuts.all_needed and after_spaces(json, at) == length + 1
                    return (size, count) if is_whole else (0, 0)
                struct, outer, path = outer & (2**KEY_BITS - 1), outer >> KEY_BITS, path >> KEY_BITS
            elif byte_at(json, at) != COMMA:
                return 0, 0
        at = after_spaces(json, at + 1)
    return 0, 0


@inlined
def _has_members(json: np.ndarray, at: int) -> bool:
    return byte_at(json, at) == OPEN_OBJECT and byte_at(json, after_spaces(json, at + 1)) == QUOTE


@inlined
def _key_number(json: np.ndarray, start: int, end: int, cuts: Cuts) -> int:
    if cuts.lengths[json[uint64(start)]] >> ((end - start) & 31) & 1:
        return find(cuts.numbers, span_key(json, start, end))
    return 0
