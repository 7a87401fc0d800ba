"""Sentences from templates, on what labelled posts teach badly: negation, emoji, plain facts and groups.

Each has a meaning, such as "relieved" for "it wasn't bad". What a meaning says of a task's labels is
for the caller to decide.
"""

import random
import re
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

_SLOT = re.compile(r"\{(\w+)\}")
_GROUP_SLOTS = ("kind", "member", "members", "origin")
_EMOJI_SHARE = 0.15


class Lesson(NamedTuple):
    text: str
    meaning: str


def _read(name: str) -> dict[str, Any]:
    return tomllib.loads((Path(__file__).parent / f"{name}.toml").read_text("utf-8"))


def _choices(table: dict[str, str]) -> dict[str, list[str]]:
    return {name: re.split(r"[|\n]", listed.strip("\n")) for name, listed in table.items()}


class Lessons:
    def __init__(self, language: str, *, seed: int = 0) -> None:
        grammar, signs = _read(language), _read("emoji")
        self.words, self.templates = _choices(grammar["words"]), _choices(grammar["lessons"])
        self.emoji = {meaning: listed.split() for meaning, listed in signs["emoji"].items()}
        if language == "zh":
            for meaning, names in signs["emoticons"].items():
                self.emoji[meaning] += [f"[{name}]" for name in names.split()]
        self._random = random.Random(seed)

    @property
    def groups(self) -> list[str]:
        """Words that name a group of people."""
        names = (name for slot in _GROUP_SLOTS for name in self.words.get(slot, ()))
        return sorted({name for name in names if not _SLOT.search(name)})

    def draw(self, count: int) -> list[Lesson]:
        templates = [(text, meaning) for meaning, texts in self.templates.items() for text in texts]
        signs = [(sign, meaning) for meaning, listed in self.emoji.items() for sign in listed]
        # The square root lifts the meanings that have few templates, or few emoji.
        weights = [len(self.templates[meaning]) ** -0.5 for _, meaning in templates]
        sign_weights = [len(self.emoji[meaning]) ** -0.5 for _, meaning in signs]
        with_emoji = round(count * _EMOJI_SHARE)
        worded = self._random.choices(templates, weights, k=count - with_emoji)
        signed = self._random.choices(signs, sign_weights, k=with_emoji)
        return [
            *(Lesson(self.fill(template), meaning) for template, meaning in worded),
            *(Lesson(self._with_emoji(sign, meaning), meaning) for sign, meaning in signed),
        ]

    def draw_of(self, meaning: str, count: int) -> list[Lesson]:
        return [
            Lesson(self.fill(one), meaning) for one in self._random.choices(self.templates[meaning], k=count)
        ]

    def fill(self, template: str) -> str:
        filled = _SLOT.sub(lambda slot: self.fill(self._random.choice(self.words[slot[1]])), template)
        return " ".join(filled.split())

    def _with_emoji(self, sign: str, meaning: str) -> str:
        """Alone, after a plain fact, or after words that agree with it."""
        words = self._random.choice(["", "", "{fact}", "{it}", self._random.choice(self.templates[meaning])])
        return self.fill(f"{words} {sign * self._random.choice([1, 1, 1, 2, 3])}")
