import json
import shutil

import numpy as np
import pytest

import gmcnn
from devtools.workers import records, run
from gmcnn.evaluation.chance import differences, score_intervals
from gmcnn.evaluation.scores import Evaluation
from tests.samples import FIXTURES, labelled_posts, varied_posts, write_labelled

CORRECTIONS = [
    ("That new track is absolutely filthy", "positive"),
    ("Oh wonderful, another replacement bus", "negative"),
    ("The disaster recovery drill is on Tuesday", "neutral"),
    ("this ramen is zorptastic", "positive"),
    ("thanks a bunch for losing my suitcase", "negative"),
]


def best_labels(model, texts):
    return np.array([tags[0].label if tags else "" for tags in model.classify(list(texts))])


def test_corrections_to_a_starter_hold_and_little_else_moves(tmp_path):
    (texts, labels), others = zip(*CORRECTIONS, strict=True), varied_posts(2000)
    before = gmcnn.load("twitter-sentiment")
    assert (best_labels(before, texts) != labels).sum() >= 3
    records(
        "train",
        write_labelled(tmp_path / "five.jsonl", CORRECTIONS),
        "--from",
        "twitter-sentiment",
        "--out",
        tmp_path / "mine",
    )
    after = gmcnn.load(tmp_path / "mine")
    assert best_labels(after, texts).tolist() == list(labels)
    assert (best_labels(before, others) != best_labels(after, others)).mean() <= 0.02
    assert after.task == "sentiment" and after.fingerprint != before.fingerprint
    assert "corrected by five.jsonl" in (tmp_path / "mine" / "README.md").read_text()


@pytest.mark.parametrize("kind", ["own", "format 1", "multi-label", "lstm"])
def test_one_correction_holds_in_place_in_any_kind_of_model(kind, small_model, tmp_path):
    folder, text = tmp_path / "model", "the parcel was lovely"
    if kind in ("own", "format 1"):
        shutil.copytree(
            small_model if kind == "own" else next((FIXTURES / "format_1").rglob("model.json")).parent, folder
        )
    else:
        posts = [
            (text, [label, "soup"] if "soup" in text and kind != "lstm" else label)
            for text, label in labelled_posts(200)
        ]
        gmcnn.train(posts, folder, vectors="none", epochs=2, arch="lstm" if kind == "lstm" else "igm-cnn")
    old = gmcnn.load(folder)
    wanted = next(
        label for label in old.labels if label not in [tag.label for tag in old.classify([text])[0]]
    )
    gmcnn.train([(text, wanted)], folder, start_from=folder)
    assert [tag.label for tag in gmcnn.load(folder).classify([text])[0]] == [wanted]


def test_from_refuses_a_new_label_and_another_recipe(small_model, tmp_path):
    with pytest.raises(gmcnn.UserError, match="cannot add one"):
        gmcnn.train([("soup", "hungry")], tmp_path / "new", start_from=small_model)
    with pytest.raises(gmcnn.UserError, match="Leave out --arch"):
        gmcnn.train([("soup", "glad")], tmp_path / "new", start_from=small_model, arch="lstm")


def test_evaluate_compares_models_under_the_users_own_names(small_model, tmp_path):
    posts = [(f"{text} <b>", label) for text, label in labelled_posts(300, seed=5)]
    data, report = write_labelled(tmp_path / "test.jsonl", posts), tmp_path / "report.html"
    options = ("evaluate", data, "--model", "weibo-emotion", "--model", small_model)
    assert "--map FROM=TO" in run(*options).stderr
    renames = ("--map", "happy=glad", "--map", "angry=cross", "--map", "sad=cross", "--map", "scared=fear")
    starter, own, comparison = records(*options, *renames, "--report", report)
    assert (
        (starter["model"], own["model"])
        == tuple(comparison["comparison"])
        == ("weibo-emotion", str(small_model))
    )
    assert 0.3 < starter["accuracy"] < own["accuracy"]
    assert starter["intervals"]["macro_f1"][0] < starter["macro_f1"] < starter["intervals"]["macro_f1"][1]
    assert starter["majority_baseline"]["accuracy"] == pytest.approx(1 / 3)
    assert comparison["macro_f1"]["difference"] == pytest.approx(own["macro_f1"] - starter["macro_f1"])
    assert comparison["accuracy"]["beyond_chance"]
    assert "now right" in report.read_text() and "&lt;b&gt;" in report.read_text()
    assert "Check its spelling" in run(*options, *renames, "--map", "hapy=glad").stderr


def test_a_class_that_is_never_found_is_named(small_model, tmp_path):
    data = write_labelled(tmp_path / "test.jsonl", [("lovely soup", "glad"), ("wonderful tram", "scared")])
    done = run("evaluate", data, "--model", small_model)
    assert "never finds scared" in done.stderr and json.loads(done.stdout)["never_found"] == ["scared"]


def guesses(truth, accuracy, random):
    return np.eye(2, dtype=bool)[truth[:, 1] ^ (random.random(len(truth)) > accuracy) * 1]


def test_intervals_hold_the_true_score_and_equal_models_seldom_differ():
    random, covered, false_alarms = np.random.default_rng(0), 0, 0
    for _ in range(200):
        truth = np.eye(2, dtype=bool)[random.integers(2, size=30)]
        first, second = (guesses(truth, 0.9, random) for _ in range(2))
        low, high = score_intervals(truth, first)["macro_recall"]
        covered += low <= 0.9 <= high
        false_alarms += differences(truth, first, second)["macro_f1"].beyond_chance
    assert covered >= 184 and false_alarms <= 16


def test_advice_on_min_score_is_declined_on_few_posts_and_holds_on_many():
    def advice(count):
        random = np.random.default_rng(0)
        sureness = random.uniform(0.5, 1, count)
        truth, scores = (
            np.eye(2, dtype=bool)[(random.random(count) > sureness) * 1],
            np.c_[sureness, 1 - sureness],
        )
        return Evaluation(("a", "b"), [""] * count, truth, scores > 0.5, scores, False).threshold_for(0.9)

    assert advice(20) is None
    assert (advice(5000).min_score + 1) / 2 >= 0.9 and advice(5000).interval[0] >= 0.9
