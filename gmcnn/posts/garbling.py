"""Text that was once read in the wrong encoding."""

import re
from contextlib import suppress

_LOST = re.compile(r"\ufffd|锟斤拷|^[?\s]{6,}$")
_WESTERN = re.compile("[\x80-\u04ff]")  # Without these, ftfy has nothing to find, and is slow to say so.


def is_garbled(text: str) -> bool:
    if _LOST.search(text):
        return True
    if text.isascii():
        return False
    from ftfy import is_bad

    with suppress(UnicodeError):  # UTF-8 read as GB18030, which ftfy does not know.
        if max(text.encode("gb18030").decode()) >= "\u2000":
            return True
    return bool(_WESTERN.search(text)) and is_bad(text)
