"""Posts per CPU-second, Kafka to Kafka on a real broker, beside the peers, in one run."""

import sys
from itertools import islice
from statistics import median

from benchmarks.corpus import Corpus, corpus_parser, flat_message, platform_message
from benchmarks.measuring import WARM_UP_MESSAGES, Command, Measured, broker, measure, print_table, worker

BEST_PEER = "best peer"


def main() -> None:
    parser = corpus_parser(__doc__)
    parser.add_argument("--count", type=int, default=400_000, help="posts a round; slow pipelines get fewer")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", help="pipelines to run, by the start of their names")
    parser.add_argument("--brokers", help="default: start one")
    parser.add_argument(
        "--quix-python", help="a Python with quixstreams, rjieba and fastText; it pins an older client"
    )
    parser.add_argument("--model", required=True, help="the starter model that does the peers' task")
    parser.add_argument(
        "--checkout", nargs="+", default=[], help="other versions of the code, to run beside this"
    )
    options = parser.parse_args()
    corpus = Corpus.from_options(options)
    texts = list(islice(corpus.distinct_posts(), options.count + WARM_UP_MESSAGES))
    flat = [flat_message(number, text) for number, text in enumerate(texts)]

    def share(divisor: int) -> int:
        return WARM_UP_MESSAGES + options.count // divisor

    raw = [platform_message(number, text, corpus.language) for number, text in enumerate(texts[: share(2)])]

    def other(name: str, *, character_ngrams: bool = True, python: str = sys.executable) -> Command:
        model = str(corpus.fasttext_model(character_ngrams=character_ngrams))
        return lambda *places: [python, "-m", "benchmarks.peers", name, *places, corpus.language, model]

    one_model = worker("--model", options.model)

    def checkout(folder: str) -> Command:
        return lambda *places: ["env", f"PYTHONPATH={folder}:{folder}/worker", *one_model(*places)]

    pipelines = {
        "gm-worker, defaults": (worker(), flat),
        "gm-worker, one model": (one_model, flat),
        "gm-worker, one model, platform messages": (one_model, raw),
        **{
            f"checkout {folder}, one model, {kind} messages": (checkout(folder), messages)
            for folder in options.checkout
            for kind, messages in (("flat", flat), ("platform", raw))
        },
        f"gm-worker, {sum(map(len, raw)) / len(raw) / 1000:.1f} KB platform messages": (worker(), raw),
        "gm-worker, at-least-once": (worker("--delivery", "at-least-once"), flat),
        "gm-worker, two processes": (worker("--processes", "2"), flat),
        "gm-worker, kafka-python": (
            worker("--delivery", "at-least-once", "--client", "kafka-python"),
            flat[: share(10)],
        ),
        BEST_PEER: (other("peer"), flat[: share(4)]),
        "the same without character n-grams": (other("peer", character_ngrams=False), flat[: share(4)]),
        **(
            {"Quix Streams with fastText": (other("quix", python=options.quix_python), flat[: share(8)])}
            if options.quix_python
            else {}
        ),
        "stock": (other("stock"), flat[: share(80)]),
        "copy, unread": (other("copy"), flat),
    }
    runs: dict[str, list[Measured]] = {
        name: [] for name in pipelines if name.startswith((BEST_PEER, *(options.only or [""])))
    }
    with broker(options.brokers) as brokers:
        measure(brokers, *pipelines["copy, unread"])  # Lets the broker's JIT warm up.
        for _ in range(options.rounds):
            for name, results in runs.items():
                results.append(measure(brokers, *pipelines[name], settle_s=3 * ("two processes" in name)))
    medians = {name: Measured(*map(median, zip(*results, strict=True))) for name, results in runs.items()}
    rows = []
    for name, (per_cpu_s, per_s, peak_mb) in medians.items():
        spread = f"{min(runs[name])[0]:,.0f} to {max(runs[name])[0]:,.0f}"
        rows.append((name, per_cpu_s, spread, f"{per_cpu_s / medians[BEST_PEER][0]:.2f}", per_s, peak_mb))
    print_table(
        ("Pipeline", "Posts per CPU-second", "Range", "Against the best peer", "Posts a second", "Peak MB"),
        rows,
    )


if __name__ == "__main__":
    main()
