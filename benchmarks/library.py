"""Text to tags with no Kafka: the Python API beside fastText, and the compiled engine against torch."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from statistics import median

import pyarrow

import gmcnn
from benchmarks.corpus import Corpus, corpus_parser
from benchmarks.measuring import print_table
from benchmarks.peers import fasttext_tagger
from gmcnn.bundle import Bundle
from gmcnn.evaluation.scores import evaluate
from gmcnn.posts.dataset import load_dataset


def rate(tag: Callable[[list[str]], object], texts: list[str], size: int) -> float:
    started = time.process_time()
    for start in range(0, len(texts), size):
        tag(texts[start : start + size])
    return len(texts) / (time.process_time() - started)


def threaded_gain(model: gmcnn.Classifier, column: object) -> float:
    seconds = []
    for threads in (1, 2):
        started = time.perf_counter()
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(model.scores, [column] * 2))
        seconds.append(time.perf_counter() - started)
    return seconds[0] / seconds[1]


def main() -> None:
    parser = corpus_parser(__doc__)
    parser.add_argument("--test", help="labelled posts on which to compare the engines")
    options = parser.parse_args()
    corpus, name = Corpus.from_options(options), options.model[0]
    peer, rows = fasttext_tagger(corpus.language, corpus.fasttext_models()[0]), []
    for about, texts, size in (
        ("1,000 texts a call", corpus.unseen[:100_000], 1000),
        ("One text a call", corpus.unseen[:20_000], 1),
    ):
        rounds = []
        for _ in range(3):
            model = gmcnn.load(name)  # Anew, so that no unknown word is cached.
            rate(model.classify, corpus.sets[0].texts[:2000], size)
            rounds.append([rate(tag, texts, size) for tag in (model.classify, peer)])
        ours, theirs = map(median, zip(*rounds, strict=True))
        rows.append((about, ours, theirs, f"{ours / theirs:.1f}"))
    print_table(("Texts per CPU-second", "gmcnn", "fastText", "Ratio"), rows)
    million = list(islice(cycle(corpus.unseen), 1_000_000))
    columns = {"A list": million, "An Arrow column": pyarrow.array(million)}
    model.table(columns["An Arrow column"][:10])
    rows = [
        (
            about,
            rate(model.table, column, len(million)),
            f"{median(threaded_gain(model, column[:300_000]) for _ in range(3)):.2f}",
        )
        for about, column in columns.items()
    ]
    print_table(("A million texts to `table`", "Texts per CPU-second", "Two threads against one"), rows)
    if options.test:
        bundle, test = Bundle.load(name), load_dataset(options.test)
        compiled, plain = (evaluate(gmcnn.Classifier(bundle, compiled=flag), test) for flag in (True, False))
        scores = " and ".join(
            f"{100 * evaluation.summary()['macro_f1']:.2f}" for evaluation in (compiled, plain)
        )
        print(
            f"Compiled and torch: macro-F1 {scores}; the same label on "
            f"{(compiled.predicted == plain.predicted).all(axis=1).mean():.2%}."
        )


if __name__ == "__main__":
    main()
