"""Invented posts, whose labels follow from their words."""

import json
import random
from pathlib import Path

import wordfreq

FIXTURES = Path(__file__).parent / "fixtures"

CUES = {
    "glad": ["wonderful", "lovely", "delighted", "开心", "喜欢", "太好了"],
    "cross": ["furious", "awful", "rubbish", "生气", "讨厌", "气死"],
    "scared": ["terrified", "creepy", "afraid", "害怕", "恐怖", "吓人"],
}
_WORDS = "the tram kettle today again my neighbour soup parcel was so . 今天 快递 食堂 地铁 真的 这个 ，"
_FILLER = _WORDS.split()


def labelled_posts(count, seed=0):
    chance = random.Random(seed)
    posts = []
    for number in range(count):
        label = list(CUES)[number % len(CUES)]
        words = [*chance.choices(_FILLER, k=chance.randint(3, 9)), chance.choice(CUES[label])]
        chance.shuffle(words)
        posts.append((" ".join(words), label))
    return posts


def feed_cases():
    return [json.loads(line) for line in (FIXTURES / "feed_cases.jsonl").read_text("utf-8").splitlines()]


def case_bytes(case):
    payload = case["payload"]
    if payload is None:
        return None
    return (payload if isinstance(payload, str) else json.dumps(payload, ensure_ascii=False)).encode()


def flat_messages(count):
    return [
        json.dumps({"id": str(number), "text": text}).encode()
        for number, (text, _) in enumerate(labelled_posts(count))
    ]


def write_json_lines(path, rows):
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), "utf-8")
    return path


def write_labelled(path, posts):
    return write_json_lines(path, [{"text": text, "label": label} for text, label in posts])


def varied_posts(count, seed=0):
    """English words at random, so that no two posts are alike."""
    chance, words = random.Random(seed), [word for word in wordfreq.top_n_list("en", 3000) if word.isalpha()]
    return [" ".join(chance.sample(words[:60], 4) + chance.sample(words, 7)) for _ in range(count)]
