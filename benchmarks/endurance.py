"""On real Kafka and Redis: results equal predict's; what Redis costs and gains; memory levels off."""

import argparse
import json
import random
import re
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path
from statistics import median

import redis

from benchmarks.corpus import flat_message
from benchmarks.measuring import (
    PARTITIONS,
    broker,
    measure,
    print_table,
    running,
    wait_until_committed,
    worker,
)
from devtools.services.redis import Redis
from devtools.traffic import create_topic, read, send
from devtools.workers import records
from gmcnn.posts.columns import ReadOptions
from gmcnn.posts.reader import Reader
from gmcnn.posts.rows import read_texts


def same_tags(brokers: str, texts: list[str]) -> None:
    messages = [
        flat_message(number, text) for number, text in enumerate(random.Random(0).choices(texts, k=500_000))
    ]
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "posts.jsonl").write_bytes(b"\n".join(messages))
        expected = sorted(
            (result["id"], str(result["tags"]))
            for result in records("predict", "--input", Path(scratch, "posts.jsonl"))
        )
    source = create_topic(brokers, partitions=PARTITIONS)
    send(brokers, source, messages)
    with Redis() as cache:
        for name, options in (
            ("Redis empty", ("--redis", cache.url)),
            ("Redis warm", ("--redis", cache.url)),
            ("no Redis", ()),
        ):
            sink = create_topic(brokers, partitions=PARTITIONS)
            records(*worker("--until-end", *options)(brokers, source, sink)[1:])
            results = sorted(
                (result["id"], str(result["tags"]))
                for result in (json.loads(message.value()) for message in read(brokers, sink))
            )
            print(
                f"{name}: {len(results):,} results for {len(messages):,} posts; "
                f"the same as predict's: {results == expected}",
                flush=True,
            )
            if results != expected:
                raise SystemExit(1)


def with_new_words(texts: list[str], count: int, *, each: int, seed: int = 0) -> list[bytes]:
    """Each new word is two of the posts' own, run together as in a hashtag."""
    chance, words = random.Random(seed), sorted(set(re.findall(r"\b[a-z]{4,8}\b", " ".join(texts))))
    posts = (
        [chance.choice(texts), *("".join(chance.choices(words, k=2)) for _ in range(each))]
        for _ in range(count)
    )
    return [flat_message(number, " ".join(post)) for number, post in enumerate(posts)]


def redis_speed(brokers: str, texts: list[str], rounds: int) -> None:
    """Every run is a fresh worker. The one with an empty Redis warms it for the next."""
    rows = []
    for each, count in ((0, 200_000), (3, 80_000)):
        messages, rates = with_new_words(texts, count, each=each), defaultdict(list)
        for _ in range(rounds):
            with Redis() as cache:
                options = ("--redis", cache.url)
                for name, command in (
                    ("none", worker()),
                    ("empty", worker(*options)),
                    ("warm", worker(*options)),
                ):
                    rates[name].append(measure(brokers, command, messages).posts_per_cpu_s)
        rows.append((each, *map(median, rates.values())))
    print_table(("New words added to a post", "Posts a CPU-second, no Redis", "Empty", "Warm"), rows)


def levelling_off(brokers: str, texts: list[str]) -> None:
    source, sink = (create_topic(brokers, partitions=PARTITIONS) for _ in range(2))
    step, rows = 500_000, []
    with Redis() as cache, running(worker("--redis", cache.url)(brokers, source, sink)) as process:
        for done in range(step, 10 * step + 1, step):
            send(brokers, source, with_new_words(texts, step, each=1, seed=done))
            wait_until_committed(brokers, source, sink, done)
            client = redis.Redis.from_url(cache.url)
            rows.append(
                (
                    f"{done:,}",
                    process.memory_info().rss / 1e6,
                    f"{client.dbsize():,}",
                    client.info()["used_memory"] / 1e6,
                )
            )
    print_table(("Posts, each with a new word", "Worker's MB", "Redis keys", "Redis MB"), rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=("same-tags", "redis-speed", "levelling-off"))
    parser.add_argument("--posts", required=True, nargs="+", help="files of Weibo and Twitter posts")
    parser.add_argument("--brokers", help="default: start one")
    parser.add_argument("--rounds", type=int, default=3, help="for redis-speed")
    options = parser.parse_args()
    speed = partial(redis_speed, rounds=options.rounds)
    checks = {"same-tags": same_tags, "redis-speed": speed, "levelling-off": levelling_off}
    texts = [text for path in options.posts for text in read_texts(path, Reader(ReadOptions()))]
    with broker(options.brokers) as brokers:
        checks[options.check](brokers, texts)


if __name__ == "__main__":
    main()
