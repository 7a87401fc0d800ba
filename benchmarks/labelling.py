"""What `sample`, `label` and `train --from` gain, with a set's own labels standing in for the person."""

import argparse
import logging
import random
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import mean

import gmcnn
from benchmarks.measuring import print_table
from gmcnn.evaluation.scores import evaluate
from gmcnn.labelling.choosing import choose_at_random, choose_to_learn_from
from gmcnn.labelling.labeller import read_labels
from gmcnn.labelling.pool import Candidate
from gmcnn.posts.dataset import Dataset, load_dataset

_RARE_SHARE, _COPIES_SHARE = 0.03, 0.3
_ROUNDS = (200, 100, 100, 100)

Pairs = list[tuple[str, str]]
Figures = Iterator[tuple[str, float]]


def pairs_of(data: Dataset) -> Pairs:
    return [(text, labels[0]) for text, labels in zip(data.texts, data.labels, strict=True)]


def trained(pairs: Pairs, **settings: object) -> gmcnn.Classifier:
    with tempfile.TemporaryDirectory() as scratch:
        return gmcnn.train(pairs, Path(scratch, "model"), **settings)


def best_labels(model: gmcnn.Classifier, texts: Sequence[str]) -> list[str]:
    return [tags[0].label if tags else "" for tags in model.classify(texts)]


def percent_alike(first: Sequence[str], second: Sequence[str]) -> float:
    return 100 * mean(one == other for one, other in zip(first, second, strict=True))


def made_rare(pairs: Pairs, rare: str, chance: random.Random) -> Pairs:
    others, own = ([pair for pair in pairs if (pair[1] == rare) == wanted] for wanted in (False, True))
    return others + chance.sample(own, round(len(others) * _RARE_SHARE / (1 - _RARE_SHARE)))


def sampling(options: argparse.Namespace, train: Dataset, test: Dataset, seed: int) -> Figures:
    """Macro-F1 where one class is 3% of the pool and the test, and 30% of the pool copies 50 posts."""
    chance = random.Random(seed)
    pairs, tested = (made_rare(pairs_of(data), options.rare, chance) for data in (train, test))
    copies = chance.choices(
        chance.sample(pairs, 50), k=round(len(pairs) * _COPIES_SHARE / (1 - _COPIES_SHARE))
    )
    pairs += [(f"{text} http://t.example/{number}", label) for number, (text, label) in enumerate(copies)]
    pool = [
        Candidate(label, text) for text, label in pairs
    ]  # The label rides as the id, which nothing reads.
    test = Dataset("test", [text for text, _ in tested], [(label,) for _, label in tested])

    def learn(chosen: list[Candidate]) -> gmcnn.Classifier:
        return trained([(post.text, post.id or "") for post in chosen], seed=seed)

    def score(chosen: list[Candidate]) -> float:
        return 100 * evaluate(learn(chosen), test).summary()["macro_f1"]

    chosen: list[Candidate] = []
    for count in _ROUNDS:
        model, excluded = learn(chosen) if chosen else None, [post.text for post in chosen]
        chosen += choose_to_learn_from(pool, count, model=model, excluded=excluded, seed=seed)
    yield "500 in rounds, with --model", score(chosen)
    yield "500 with copies folded", score(choose_to_learn_from(pool, 500, seed=seed))
    yield "1,000 at random", score(choose_at_random(pool, 1000, seed=seed))


def corrections(options: argparse.Namespace, train: Dataset, test: Dataset, seed: int) -> Figures:
    """Five wrong tags of the test's first half are corrected, and its second half is watched."""
    chance, half = random.Random(seed), len(test.texts) // 2
    with tempfile.TemporaryDirectory() as scratch:
        own = Path(scratch, "own")
        gmcnn.train(chance.sample(pairs_of(train), 200), own, seed=seed)
        for about, name in (("a starter", options.model), ("a model of 200 labels", own)):
            before, pairs = gmcnn.load(name), pairs_of(test)[:half]
            tags = best_labels(before, test.texts)
            five = chance.sample(
                [pair for pair, tag in zip(pairs, tags, strict=False) if tag not in ("", pair[1])], 5
            )
            after, (texts, labels) = trained(five, start_from=name), zip(*five, strict=True)
            yield f"Corrections that hold in {about} (%)", percent_alike(best_labels(after, texts), labels)
            yield (
                f"Other tags of {about} that change (%)",
                100 - percent_alike(best_labels(after, test.texts[half:]), tags[half:]),
            )


def student(options: argparse.Namespace, train: Dataset, test: Dataset) -> None:
    """No true label is used but to score. Test posts with a label that is not on offer are left out."""
    from gmcnn.labelling.local import LocalModel

    labels, chance = read_labels(options.labels), random.Random(0)
    teacher = LocalModel(options.labeller, labels, device="cpu")
    tested = [pair for pair in pairs_of(test) if pair[1] in labels]
    texts, truth = zip(*chance.sample(tested, min(len(tested), 1500)), strict=True)
    list(teacher.answers(texts[:8]))
    started = time.process_time()
    answers = dict(teacher.answers(texts))
    teacher_rate = len(texts) / (time.process_time() - started)
    guessed = list(teacher.answers(chance.sample(train.texts, min(options.count, len(train.texts)))))
    models = [
        trained([(text, label or "") for text, label in guessed], seed=seed) for seed in range(options.seeds)
    ]
    started = time.process_time()
    models[0].classify(test.texts)
    rate = len(test.texts) / (time.process_time() - started)
    scores = [percent_alike(best_labels(model, texts), truth) for model in models]
    print(f"The teacher: {percent_alike([answers[text] or '' for text in texts], truth):.1f}% right")
    print(f"Students of {len(guessed):,} posts: {mean(scores):.1f}% {[round(one, 1) for one in scores]}")
    print(f"Posts per CPU-second: {teacher_rate:,.0f} and {rate:,.0f} ({rate / teacher_rate:,.0f}x)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", choices=("sampling", "corrections", "student"))
    parser.add_argument("train")
    parser.add_argument("test")
    parser.add_argument("--rare", help="sampling: the class to make rare")
    parser.add_argument("--model", help="corrections: a starter with the set's labels")
    parser.add_argument("--labeller", help="student: a Hugging Face model")
    parser.add_argument("--labels", type=Path, help="student: labels and descriptions")
    parser.add_argument("--count", type=int, default=5000, help="student: posts for the teacher to label")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    sets = load_dataset(options.train), load_dataset(options.test)
    if options.trial == "student":
        student(options, *sets)
        return
    trial = sampling if options.trial == "sampling" else corrections
    runs = [dict(trial(options, *sets, seed)) for seed in range(options.seeds)]
    rows = [
        (name, f"{mean(run[name] for run in runs):.1f}", ", ".join(f"{run[name]:.1f}" for run in runs))
        for name in runs[0]
    ]
    print_table(("", "Mean", "Each seed"), rows)


if __name__ == "__main__":
    main()
