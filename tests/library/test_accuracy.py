"""Fails when a starter or the default recipe gets worse. Raise a floor when one gets better.

The public sets cannot be kept here, so these use model-written, model-labelled sentences.
"""

import random
from pathlib import Path
from statistics import mean

import pytest

import gmcnn
from devtools import shop_posts
from gmcnn.posts.dataset import load_dataset
from tests import behaviour

STARTERS = {
    "twitter-sentiment": 0.96,
    "weibo-emotion": 0.96,
    "weibo-sentiment": 0.94,
    "twitter-offensive": 0.99,
    "weibo-offensive": 0.99,
}


@pytest.mark.parametrize("name", STARTERS)
def test_a_starter_is_no_worse_than_it_was(name):
    assert mean(behaviour.figures(gmcnn.load(name)).values()) >= STARTERS[name]


def shop_talk(half):
    """The two halves share no sentence pattern."""
    chance = random.Random(half)
    return [
        (
            pattern.format(
                thing=chance.choice(shop_posts.THINGS.split()), day=chance.choice(shop_posts.DAYS.split())
            ),
            label,
        )
        for label, patterns in shop_posts.SUBJECTS.items()
        for pattern in patterns.split("|")[half::2] * 6
    ]


def reviews(half):
    data = load_dataset(Path(__file__).parents[2] / "docs" / "examples" / "reviews.csv")
    return [(text, labels[0]) for text, labels in zip(data.texts, data.labels, strict=True)][half::2]


@pytest.mark.parametrize(("posts", "least"), [(shop_talk, 0.62), (reviews, 0.8)])
def test_the_default_recipe_learns_from_a_few_posts(posts, least, tmp_path):
    """It scores 0.71 and 0.88, and with random vectors 0.35 and 0.71."""
    right = []
    for half in (0, 1):
        model, (texts, labels) = (
            gmcnn.train(posts(half), tmp_path / "model"),
            zip(*posts(1 - half), strict=True),
        )
        right += map(str.__eq__, behaviour.best_labels(model, list(texts)), labels)
    assert mean(right) >= least, mean(right)
