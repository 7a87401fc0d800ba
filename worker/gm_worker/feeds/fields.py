"""Fields named by dotted paths, such as `data.items.0.body`."""

from msgspec import Raw, json

_decode_level = json.Decoder(dict[str, Raw] | list[Raw] | str | int | float | bool | None).decode


class Fields:
    """A message's values, left undecoded so that numbers keep their digits."""

    def __init__(self, message: bytes | Raw) -> None:
        level = _decode_level(message)
        # Envelopes often hold their JSON as a string.
        self._level = _decode_level(level) if isinstance(level, str) and level.startswith("{") else level

    def get(self, path: str) -> Raw | None:
        if isinstance(self._level, dict) and path in self._level:
            return self._level[path]
        name, _, rest = path.partition(".")
        if isinstance(self._level, list) and name.isdecimal() and int(name) < len(self._level):
            value = self._level[int(name)]
        elif isinstance(self._level, dict) and name in self._level:
            value = self._level[name]
        else:
            return None
        return Fields(value).get(rest) if rest else value
