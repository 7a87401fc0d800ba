"""Posts per CPU-second, Kafka to Kafka on a real broker, beside the peers, in one run."""

import io
import json
import re
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.corpus import Corpus, corpus_parser, flat_message, platform_message, repost_message
from benchmarks.measuring import Command, Measured, broker, measure, print_table, worker
from devtools.services.web import RegistryService, Request
from gmcnn.bundle import Bundle


class Pipeline(NamedTuple):
    command: Command
    messages: Sequence[bytes]
    against: str = ""  # The pipeline that its ratio is to.


def as_avro(messages: Sequence[bytes], registry: RegistryService) -> list[bytes]:
    import fastavro

    schema = {
        "type": "record",
        "name": "Post",
        "fields": [{"name": key, "type": "string"} for key in ("id", "text")],
    }
    number = registry.answer(Request("/subjects/posts/versions", {}, {"schema": json.dumps(schema)})).body[
        "id"
    ]
    parsed, framed = fastavro.parse_schema(schema), []
    for message in messages:
        fastavro.schemaless_writer(content := io.BytesIO(), parsed, json.loads(message))
        framed.append(number.to_bytes(5) + content.getvalue())
    return framed


def main() -> None:
    parser = corpus_parser(__doc__)
    parser.add_argument("--count", type=int, default=160_000, help="posts a round; the slowest get fewer")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", default="", help="a regular expression for the pipelines to run")
    parser.add_argument("--brokers", help="default: start one")
    parser.add_argument("--quix-python", help="a Python with quixstreams, rjieba and fastText")
    parser.add_argument(
        "--checkout", nargs="+", default=[], help="other versions of the code, to run beside this"
    )
    options = parser.parse_args()
    corpus = Corpus.from_options(options)
    texts, peer_models = corpus.unseen[: options.count], corpus.fasttext_models()
    flat = [flat_message(number, text) for number, text in enumerate(texts)]
    raw = [platform_message(number, text, corpus.language) for number, text in enumerate(texts)]
    mixed = [
        repost_message(number, text, corpus.language) if number % 2 else raw[number]
        for number, text in enumerate(texts)
    ]
    every, one = [f"--model={name}" for name in options.model], f"--model={options.model[0]}"
    first = Bundle.load(options.model[0]).manifest

    def other(name: str, models: Sequence[str], python: str = sys.executable) -> Command:
        return lambda *places: [python, "-m", "benchmarks.peers", name, *places, corpus.language, *models]

    def checkout(folder: str) -> Command:
        return lambda *places: ["env", f"PYTHONPATH={folder}:{folder}/worker", *worker(one)(*places)]

    with (
        tempfile.TemporaryDirectory() as scratch,
        RegistryService() as registry,
        broker(options.brokers) as brokers,
    ):
        extras = {
            "--include text,author,created_at": ["--include=text,author,created_at"],
            "--route": [f"--route={first.task}:{first.scoring.labels[0]}=routed"],
            "10,000 terms": [f"--model={corpus.write_terms(Path(scratch, 'brands.csv'))}"],
        }
        slow_client = worker(one, "--delivery=at-least-once", "--client=kafka-python")
        pipelines = {
            "raw: peer, every task": Pipeline(other("peer", peer_models), raw),
            "raw: every task": Pipeline(worker(*every), raw, "raw: peer, every task"),
            **{
                f"raw: every task, {name}": Pipeline(worker(*every, *more), raw, "raw: every task")
                for name, more in extras.items()
            },
            "raw: one task": Pipeline(worker(one), raw, "raw: every task"),
            "raw: passed on unread": Pipeline(other("copy", []), raw, "raw: peer, every task"),
            "half reposts: peer": Pipeline(other("peer", peer_models), mixed),
            "half reposts: every task": Pipeline(worker(*every), mixed, "half reposts: peer"),
            "flat: peer, one task": Pipeline(other("peer", peer_models[:1]), flat),
            "flat: one task": Pipeline(worker(one), flat, "flat: peer, one task"),
            **{
                f"flat: one task, {name}": Pipeline(worker(one, *more), flat, "flat: one task")
                for name, more in extras.items()
            },
            "flat: one task, Avro": Pipeline(
                worker(one, "--schema-registry", registry.url), as_avro(flat, registry), "flat: one task"
            ),
            "flat: one task, kafka-python": Pipeline(slow_client, flat[:40_000], "flat: peer, one task"),
            "flat: stock": Pipeline(other("stock", peer_models[:1]), flat[:6000], "flat: peer, one task"),
        }
        if options.quix_python:
            quix = other("quix", peer_models[:1], options.quix_python)
            pipelines["flat: Quix Streams with fastText"] = Pipeline(
                quix, flat[:40_000], "flat: peer, one task"
            )
        for folder in options.checkout:
            for kind, messages in (("raw", raw), ("flat", flat)):
                pipelines[f"{kind}: one task, at {folder}"] = Pipeline(
                    checkout(folder), messages, f"{kind}: one task"
                )
        runs: dict[str, list[Measured]] = {name: [] for name in pipelines if re.search(options.only, name)}
        measure(brokers, other("copy", []), raw)  # Lets the broker's JIT warm up.
        for _ in range(options.rounds):
            for name, results in runs.items():
                results.append(measure(brokers, *pipelines[name][:2]))
    medians = {name: Measured(*map(median, zip(*results, strict=True))) for name, results in runs.items()}
    rows = []
    for name, (per_cpu_s, per_s, peak_mb) in medians.items():
        spread, against = f"{min(runs[name])[0]:,.0f} to {max(runs[name])[0]:,.0f}", pipelines[name].against
        ratio = f"{per_cpu_s / medians[against][0]:.2f} of {against}" if against in medians else ""
        rows.append((name, per_cpu_s, spread, ratio, per_s, peak_mb))
    print_table(("Pipeline", "Posts per CPU-second", "Range", "Ratio", "Posts a second", "Peak MB"), rows)


if __name__ == "__main__":
    main()
