"""Text to tags with no Kafka: the Python API beside fastText, and the compiled engine against torch."""

import time
from collections.abc import Callable
from itertools import islice
from statistics import median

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


def main() -> None:
    parser = corpus_parser(__doc__)
    parser.add_argument("--model", required=True)
    parser.add_argument("--test", help="labelled posts on which to compare the engines")
    options = parser.parse_args()
    corpus = Corpus.from_options(options)
    many = list(islice(corpus.distinct_posts(), 100_000))
    peers = [
        fasttext_tagger(corpus.language, str(corpus.fasttext_model(character_ngrams=flag)))
        for flag in (True, False)
    ]
    rows = []
    for name, texts, size in (
        ("100,000 texts in one call", many, len(many)),
        (f"{len(corpus.unseen):,} real posts, each seen once", corpus.unseen, 1000),
        ("one text a call", many[:5000], 1),
    ):
        rounds = []
        for _ in range(3):
            model = gmcnn.load(options.model)  # Anew, so that no unknown word is cached.
            model.classify([*corpus.train.texts[:2000], "warming uuup zqzq"])
            rounds.append([rate(tag, texts, size) for tag in (model.classify, *peers)])
        ours, *theirs = map(median, zip(*rounds, strict=True))
        rows.append((name, ours, *(f"{other:,.0f} ({ours / other:.1f}x)" for other in theirs)))
    print_table(("Texts per CPU-second", "gmcnn", "fastText", "Without character n-grams"), rows)
    if options.test:
        bundle, test = Bundle.load(options.model), load_dataset(options.test)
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
