import numpy as np
import pytest
from sklearn import metrics

from gmcnn.evaluation.checks import cheap_findings
from gmcnn.evaluation.giveaways import giveaway_findings
from gmcnn.evaluation.pages import write_report
from gmcnn.evaluation.scores import Evaluation
from gmcnn.posts.dataset import Dataset
from gmcnn.text.characters import build_character_rules
from gmcnn.text.tokenise import Tokeniser
from gmcnn.training.calibration import fit_mix
from tests.samples import labelled_posts


def calibrated(count=20_000):
    """Scores, and labels drawn with exactly those chances."""
    chance = np.random.default_rng(0)
    scores = chance.dirichlet([0.6] * 3, count)
    return scores, chance.multinomial(1, scores).astype(bool)


def evaluation_of(scores, truth, labels=("a", "b", "c"), text="post"):
    return Evaluation(
        labels, [text] * len(scores), truth, scores == scores.max(1, keepdims=True), scores, False
    )


def test_scores_match_scikit_learns():
    scores, truth = calibrated()
    evaluation, pair = evaluation_of(scores, truth), (truth.argmax(1), scores.argmax(1))
    summary = evaluation.summary()
    assert summary["accuracy"] == pytest.approx(metrics.accuracy_score(*pair))
    assert summary["macro_f1"] == pytest.approx(metrics.f1_score(*pair, average="macro"))
    assert summary["macro_recall"] == pytest.approx(metrics.recall_score(*pair, average="macro"))
    assert np.array_equal(evaluation.confusion()[:, :3], metrics.confusion_matrix(*pair))


def test_calibration_mends_overconfident_scores():
    scores, truth = calibrated()
    sharp = scores**3 / (scores**3).sum(1, keepdims=True)
    assert evaluation_of(scores, truth).summary()["calibration_error"] < 0.02
    assert evaluation_of(sharp, truth).summary()["calibration_error"] > 0.1
    noise = np.random.default_rng(1).normal(size=scores.shape)
    mix = fit_mix([3 * np.log(scores), noise], truth, truth.mean(0), multi_label=False)
    assert mix.scales == pytest.approx([1 / 3, 0], abs=0.03)


def test_the_threshold_gives_the_wanted_precision():
    scores, truth = calibrated()
    threshold = evaluation_of(scores, truth).threshold_for(0.85)
    kept = scores.max(1) >= threshold.min_score
    assert (scores.argmax(1) == truth.argmax(1))[kept].mean() == pytest.approx(threshold.precision)
    assert 0.85 <= threshold.interval[0] < 0.853
    assert threshold.coverage == kept.mean()


def test_posts_and_labels_stay_text_in_the_report(tmp_path):
    evaluation = evaluation_of(*calibrated(50), labels=("<b>a", "b", "c"), text="<script>alert(1)</script>")
    write_report(tmp_path / "report.html", {"<b>model": evaluation}, [], "<i>title")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "&lt;script&gt;" in page
    assert not any(markup in page for markup in ("<script", "<b>a", "<i>", "src=", "href="))


def dataset(posts, name="train"):
    return Dataset(name, [text for text, _ in posts], [(label,) for _, label in posts])


def test_checks_find_each_fault_and_pass_clean_data():
    posts = labelled_posts(300)
    assert cheap_findings(dataset(posts), []) == []
    faulty = [
        *posts,
        posts[0],
        (posts[1][0], "glad"),
        *((f"post {number}", "neutral") for number in range(10)),
    ]
    findings = cheap_findings(dataset(faulty), [dataset([posts[2], ("new", "neural")], "dev")])
    counts = {finding.check: finding.count for finding in findings}
    assert counts == {"duplicates": 2, "conflicts": 1, "similar_labels": 1, "overlap": 1, "unknown_labels": 1}


def test_garbled_text_is_noticed():
    clean = ["楼下的馄饨真的很鲜", "It’s the best café", "联通 😀", "Ça va très bien"]
    garbled = [
        text.encode().decode(encoding, "replace") for text in clean[:2] for encoding in ("cp1252", "gb18030")
    ]
    findings = cheap_findings(dataset([(text, "a") for text in [*clean, *garbled, "??????"]]), [])
    assert {finding.check: finding.count for finding in findings}["garbled_text"] == 5


@pytest.mark.parametrize(("exceptions", "expected"), [(2, [["[泪]"]]), (5, [])])
def test_a_token_that_gives_a_label_away_95_times_in_100_is_noticed(exceptions, expected):
    texts = [text for text, _ in labelled_posts(600)]
    posts = [(text + "[泪]" * (number < 48), "down") for number, text in enumerate(texts[:300])]
    posts += [(text + "[泪]" * (number < exceptions), "up") for number, text in enumerate(texts[300:])]
    findings = giveaway_findings(dataset(posts), Tokeniser(build_character_rules()))
    assert [finding.examples for finding in findings] == expected


def test_labels_that_came_from_emoticons_are_noticed():
    tokeniser, texts = Tokeniser(build_character_rules()), [text for text, _ in labelled_posts(200)]
    labels = ["up", "down"] * 100
    marked = [
        text + ("[哈哈]" if label == "up" else "[泪]") for text, label in zip(texts, labels, strict=True)
    ]
    assert not list(giveaway_findings(dataset(list(zip(texts, labels, strict=True))), tokeniser))
    findings = giveaway_findings(dataset(list(zip(marked, labels, strict=True))), tokeniser)
    assert [finding.examples for finding in findings] == [["[泪]"], ["[哈哈]"]]
