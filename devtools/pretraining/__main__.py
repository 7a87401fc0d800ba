"""Rebuilds a language's base and its starters from public data."""

import argparse
import logging
from pathlib import Path

import numpy as np
import torch

from devtools.pretraining import shipping, student, words
from devtools.pretraining.corpus import Corpus, read_corpus
from devtools.pretraining.plans import PLANS, STARTERS
from devtools.pretraining.polish import polish
from devtools.pretraining.vectors import starting_vectors
from gmcnn.bundle import Bundle
from gmcnn.engines.devices import choose_device
from gmcnn.text.encoder import RESERVED_WORDS

_DROPOUT = 0.3


def build_base(corpus: Corpus, plain: list[str], vectors: np.ndarray, language: str) -> Bundle:
    every = words.with_all_twins(plain)
    first = len(RESERVED_WORDS)
    vectors = np.pad(vectors, ((first, len(every) - first - len(plain)), (0, 0)))
    course = student.lay_out(corpus.labels, every, vectors, language)
    shape = shipping.ARCHITECTURE.settings_with({})
    torch.manual_seed(0)
    network = shipping.ARCHITECTURE.network(
        **shape | {"dropout": _DROPOUT}, words=len(every), labels=len(course.labels)
    )
    student.pretrain(network.to(choose_device("auto")), vectors, every, course)
    kept = words.drop_idle_twins(network.cpu(), every, course)
    polish(network, kept, course.labels, corpus.labels, language)
    return shipping.as_base(network, shape, kept, course.labels, language)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m devtools.pretraining", description=__doc__)
    parser.add_argument("language", choices=PLANS)
    parser.add_argument("data", type=Path, help="holds SET/SPLIT.jsonl.gz, as docs/models.md lists them")
    parser.add_argument("--out", type=Path, default=Path("gmcnn"), help="where bases/ and starters/ go")
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    language, corpus = options.language, read_corpus(options.data, options.language)
    plain = words.choose_base_words(corpus.posts, language)
    base = build_base(corpus, plain, starting_vectors(plain, corpus.posts, PLANS[language]), language)
    base.save(options.out / "bases" / language)
    for name in (name for name, starter in STARTERS.items() if starter.language == language):
        starter = shipping.make_starter(name, base, corpus.labels, options.data)
        shipping.save_starter(starter, base, options.out / "starters" / name)


if __name__ == "__main__":
    main()
