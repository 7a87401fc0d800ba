"""Plain text from the few machine-written tags that Weibo and Mastodon put in a post.

A full HTML parser would cost more than everything else that is done to a post.
"""

import html
import re
from functools import lru_cache

# Far more than the characters that a model reads, even when each is an <img>.
_MAX_MARKUP = 100_000

HAS_TAGS = re.compile(r"<(?:(?:a|span|img)\s[^<>=]{1,40}=|br\s?/?>)")

_ENTITY = re.compile(r"&#?\w{1,10};")
_TAG = re.compile(r"</?[a-zA-Z][^<>]*>")
_BREAK = re.compile(r"<(?:br|/p|/li|/blockquote|/h\d)\b[^<>]*>")
_EMOTICON = re.compile(r"""<img\b(?=[^<>]*>)[^<>]*?\salt=(?:"([^"<>]*)"|'([^'<>]*)'|([^\s<>]*))[^<>]*>""")

_character_of = lru_cache(1024)(html.unescape)


def unescape(text: str) -> str:
    """Only entities that end in a semicolon: "R&D&copy" is not a copyright sign."""
    return _ENTITY.sub(lambda entity: _character_of(entity[0]), text) if "&" in text else text


def to_text(markup: str) -> str:
    """Tags go before entities are unescaped, so that an author's own &lt;b&gt; stays."""
    markup = markup[:_MAX_MARKUP]
    if "alt=" in markup:
        markup = _EMOTICON.sub(lambda image: image[image.lastindex or 0], markup)
    return unescape(_TAG.sub("", _BREAK.sub("\n", markup))).strip()
