"""On real Kafka and Redis: results equal predict's; a hung Redis costs little; memory and keys level off."""

import argparse
import json
import random
import signal
import string
import tempfile
import time
from pathlib import Path
from statistics import median

import redis

from benchmarks.corpus import flat_message
from benchmarks.measuring import PARTITIONS, broker, print_table, running, wait_until_committed, worker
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


def with_new_words(texts: list[str], count: int, *, every: int, seed: int = 0) -> list[bytes]:
    chance = random.Random(seed)
    words = (
        "".join(chance.choices(string.ascii_lowercase, k=9)) if number % every == 0 else ""
        for number in range(count)
    )
    return [flat_message(number, f"{chance.choice(texts)} {word}") for number, word in enumerate(words)]


def redis_speed(brokers: str, texts: list[str]) -> None:
    source, count = create_topic(brokers, partitions=PARTITIONS), 900_000
    send(brokers, source, with_new_words(texts, count, every=50))
    rates: dict[str, list[float]] = {"no Redis": [], "Redis empty": [], "Redis warm": [], "Redis hung": []}
    for _ in range(3):
        with Redis() as cache:
            for name, found in rates.items():
                sink = create_topic(brokers, partitions=PARTITIONS)
                with running(
                    worker(*(() if name == "no Redis" else ("--redis", cache.url)))(brokers, source, sink)
                ):
                    done, started = wait_until_committed(brokers, source, sink, 1), time.perf_counter()
                    if name == "Redis hung":
                        cache.servers[0].signal(signal.SIGSTOP)
                    wait_until_committed(brokers, source, sink, count)
                    found.append((count - done) / (time.perf_counter() - started))
    print_table(
        ("A new word in one post of 50", "Posts a second"),
        [(name, median(found)) for name, found in rates.items()],
    )


def levelling_off(brokers: str, texts: list[str]) -> None:
    source, sink = (create_topic(brokers, partitions=PARTITIONS) for _ in range(2))
    step, rows = 500_000, []
    with Redis() as cache, running(worker("--redis", cache.url)(brokers, source, sink)) as process:
        for done in range(step, 10 * step + 1, step):
            send(brokers, source, with_new_words(texts, step, every=1, seed=done))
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
    checks = {"same-tags": same_tags, "redis-speed": redis_speed, "levelling-off": levelling_off}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("--posts", required=True, nargs="+", help="files of Weibo and Twitter posts")
    parser.add_argument("--brokers", help="default: start one")
    options = parser.parse_args()
    texts = [text for path in options.posts for text in read_texts(path, Reader(ReadOptions()))]
    with broker(options.brokers) as brokers:
        checks[options.check](brokers, texts)


if __name__ == "__main__":
    main()
