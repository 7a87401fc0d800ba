"""`--since`: where reading starts in a partition that has no committed offset."""

import re
from datetime import UTC, date, datetime
from typing import Annotated

from pydantic import BeforeValidator

_SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def since_ms(when: str, now_s: float) -> int:
    """An age or an ISO time, as a Kafka timestamp. A time with no zone is UTC."""
    if age := re.fullmatch(r"(\d{1,12}(?:\.\d+)?)([smhdw])", when):
        seconds = now_s - float(age[1]) * _SECONDS_IN[age[2]]
    else:
        moment = datetime.fromisoformat(when)
        seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return max(round(1000 * seconds), 0)  # To Kafka, a negative time is a code.


def checked_since(when: object) -> str:
    text = when.isoformat() if isinstance(when, date) else str(when)  # TOML has dates of its own.
    try:
        if text not in ("earliest", "latest"):
            since_ms(text, 0)
    except ValueError:
        raise ValueError(
            "expected earliest, latest, a time such as 2024-03-05T08:00:00+08:00, or an age such as 90m or 7d"
        ) from None
    return text


Since = Annotated[str, BeforeValidator(checked_since)]
