"""{"id": ..., "text": ...}, and anything else with its text at the top."""

from msgspec import Raw, Struct

from gm_worker.feeds import weibo
from gm_worker.feeds.reading import TEXT_KEYS, Reading, Shape, post, raw_id


class Flat(Struct, gc=False):
    id: Raw = Raw()
    text: str | None = None
    content: str | None = None


def read(message: Flat) -> Reading | None:
    if message.text is None and message.content is None:
        return None
    return post(raw_id(message.id), plain_text(message.text or message.content or ""))


def plain_text(text: str) -> str:
    return weibo.plain_text(text) if "<" in text and weibo.is_weibo_markup(text) else text


SHAPES = [Shape("flat", Flat, read, TEXT_KEYS)]
