"""How many posts the starters tag, and how much a disguise costs a model."""

import argparse
import random
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from difflib import get_close_matches

import numpy as np
from pypinyin import lazy_pinyin

import gmcnn
from benchmarks.measuring import print_table
from gm_worker.settings.models import ModelSettings
from gm_worker.tagging.tagger import Tagger
from gmcnn.evaluation.scores import evaluate
from gmcnn.posts.columns import ReadOptions
from gmcnn.posts.dataset import Dataset, load_dataset
from gmcnn.text.characters import CHINESE
from gmcnn.text.packing import pack

KEY_WORDS, USUAL_CHARACTERS = 200, 3500
OFFENSIVE = "offensive"


def percent(flags: Sequence[bool] | np.ndarray) -> str:
    return f"{100 * np.mean(flags):.1f}%"


def languages(options: argparse.Namespace) -> None:
    """The share of each file that the default starters tag, for each value of --by."""
    tagger, rows = Tagger(ModelSettings(device="cpu")), []
    for path in options.files:
        data = load_dataset(path, ReadOptions(label_fields=(options.by,) if options.by else ()))
        is_tagged = np.array([bool(tags) for tags in tagger.submit(data.texts)().tags])
        groups = zip(data.label_names, data.truth(data.label_names).T, strict=True)
        for name, chosen in groups if options.by else [(path, slice(None))]:
            rows.append((name, len(is_tagged[chosen]), percent(is_tagged[chosen])))
    print_table(("", "Posts", "Tagged"), rows)


def _key_words(model: gmcnn.Classifier, train: Dataset) -> list[str]:
    """The Chinese words whose lead in offensive posts is largest, in standard deviations."""
    lead, total = Counter(), Counter()
    for tokens, labels in zip(
        model.encoder.tokeniser.tokenise(pack(train.texts)).by_post(), train.labels, strict=True
    ):
        words = sorted({word for word in tokens if 1 < len(word) <= 4 and CHINESE.match(word)})
        lead.update(dict.fromkeys(words, 1 if OFFENSIVE in labels else -1))
        total.update(words)
    return sorted(total, key=lambda word: -lead[word] / (total[word] + 10) ** 0.5)[:KEY_WORDS]


def homophones(options: argparse.Namespace) -> None:
    """Macro-F1 on the second file, with the key words of the first disguised wherever they occur."""
    model, (train, test), chance = (
        gmcnn.load(options.model),
        map(load_dataset, options.files),
        random.Random(0),
    )
    by_sound = defaultdict(list)
    for character, _ in Counter("".join(CHINESE.findall("".join(train.texts)))).most_common(USUAL_CHARACTERS):
        by_sound[pinyin(character)].append(character)

    def homophone(character: str) -> str:
        return chance.choice(
            [other for other in by_sound[pinyin(character)] if other != character] or [character]
        )

    def change_one(word: str, change: Callable[[str], str]) -> str:
        at = chance.randrange(len(word))
        return word[:at] + change(word[at]) + word[at + 1 :]

    disguises: dict[str, Callable[[re.Match[str]], str]] = {
        "Plain": lambda word: word[0],
        "A homophone for one character": lambda word: change_one(word[0], homophone),
        "A homophone for every character": lambda word: "".join(map(homophone, word[0])),
        "Pinyin for one character": lambda word: change_one(word[0], pinyin),
        "Pinyin for every character": lambda word: pinyin(word[0]),
    }
    key_word, rows = re.compile("|".join(sorted(_key_words(model, train), key=len, reverse=True))), []
    for name, disguise in disguises.items():
        texts = [key_word.sub(disguise, text) for text in test.texts]
        rows.append((name, f"{100 * evaluate(model, replace(test, texts=texts)).summary()['macro_f1']:.1f}"))
    print_table(("Key words", "Macro-F1"), rows)


def pinyin(characters: str) -> str:
    return "".join(lazy_pinyin(characters))


def spellings(options: argparse.Namespace) -> None:
    """On HateCheck: each disguised case, beside the plainly spelled case that is closest to it."""
    model, cases = gmcnn.load(options.model), defaultdict(list)
    data = load_dataset(options.files[0], ReadOptions(label_fields=("kind",)))
    for text, (kind,) in zip(data.texts, data.labels, strict=True):
        if kind.endswith("_h"):
            cases[kind if kind.startswith("spell") else "plain"].append(text)
    plain = {text.replace(" ", ""): text for text in cases.pop("plain")}
    closest = {
        text: plain[match]
        for texts in cases.values()
        for text in texts
        for match in get_close_matches(text.replace(" ", ""), plain, n=1, cutoff=0.8)
    }

    def caught(texts: list[str]) -> str:
        return percent(
            [bool(tags) and tags[0].label not in ("safe", "neither") for tags in model.classify(texts)]
        )

    rows = []
    for kind, texts in (*cases.items(), ("All", list(closest))):
        paired = [text for text in texts if text in closest]
        rows.append((kind, len(paired), caught([closest[text] for text in paired]), caught(paired)))
    print_table(("Test", "Pairs", "Caught, plain", "Caught, disguised"), rows)


def main() -> None:
    checks = {check.__name__: check for check in (languages, homophones, spellings)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("files", nargs="+")
    parser.add_argument("--model")
    parser.add_argument("--by", help="for languages: the column that names each post's language")
    options = parser.parse_args()
    checks[options.check](options)


if __name__ == "__main__":
    main()
