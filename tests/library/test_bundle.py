import json
import shutil

import numpy as np
import pytest

import gmcnn
from gmcnn.bundle import MANIFEST, STARTERS, VOCABULARY, WEIGHTS, Bundle, starter_names
from tests.samples import FIXTURES


@pytest.fixture
def folder(small_model, tmp_path):
    return shutil.copytree(small_model, tmp_path / "model")


def edit_manifest(folder, change):
    manifest = json.loads((folder / MANIFEST).read_text("utf-8"))
    change(manifest)
    (folder / MANIFEST).write_text(json.dumps(manifest))


@pytest.mark.parametrize("name", [MANIFEST, VOCABULARY, WEIGHTS])
@pytest.mark.parametrize("damage", ["cut", "missing"])
def test_a_damaged_folder_is_refused_with_a_remedy(folder, name, damage):
    if damage == "missing":
        (folder / name).unlink()
    else:
        (folder / name).write_bytes((folder / name).read_bytes()[:-9])
    with pytest.raises(gmcnn.UserError, match=r"damaged.*train it again"):
        gmcnn.load(folder)


def test_sizes_that_do_not_match_the_weights_are_refused(folder):
    edit_manifest(folder, lambda manifest: manifest["scoring"]["network"].update(filters=192))
    with pytest.raises(gmcnn.UserError, match="do not match the weights"):
        gmcnn.load(folder)


def test_a_newer_format_asks_for_an_upgrade(folder):
    edit_manifest(folder, lambda manifest: manifest.update(format_version=99, scoring=None))
    with pytest.raises(gmcnn.UserError, match="Upgrade"):
        gmcnn.load(folder)


def test_a_mistyped_name_lists_the_starters():
    with pytest.raises(gmcnn.UserError, match="weibo-emotion"):
        gmcnn.load("weibo-emotions")


def test_the_fingerprint_follows_what_affects_a_score_and_nothing_else(folder):
    original = Bundle.load(folder).fingerprint
    edit_manifest(folder, lambda manifest: manifest.update(sources=["elsewhere"]))
    assert Bundle.load(folder).fingerprint == original
    edit_manifest(folder, lambda manifest: manifest["scoring"]["text"].update(stop_words=["the"]))
    assert Bundle.load(folder).fingerprint != original


def test_saving_replaces_a_model_but_never_other_files(folder):
    bundle = Bundle.load(folder)
    bundle.save(folder)
    assert Bundle.load(folder).fingerprint == bundle.fingerprint
    (folder / "labels.csv").write_text("precious")
    with pytest.raises(gmcnn.UserError, match="not a model's"):
        bundle.save(folder)
    assert (folder / "labels.csv").read_text() == "precious"


@pytest.mark.parametrize("name", ["format_1", "format_2"])
def test_a_stored_folder_still_gives_its_scores(name):
    expected = json.loads((FIXTURES / f"{name}_scores.json").read_text("utf-8"))
    assert np.allclose(gmcnn.load(FIXTURES / name).scores(list(expected)), list(expected.values()), atol=2e-3)


def test_the_package_stays_under_45_megabytes():
    files = (file for file in STARTERS.parent.rglob("*") if "__pycache__" not in file.parts)
    assert sum(file.stat().st_size for file in files) < 44_000_000  # The worker's own code is the rest.


@pytest.mark.parametrize("name", starter_names())
def test_a_starters_card_credits_its_data_and_gives_scores_on_other_data(name):
    card = (STARTERS / name / "README.md").read_text("utf-8")
    assert "labelled for" in card
    assert "did not learn from" in card


def test_a_saved_starter_and_a_trained_model_need_no_base(tmp_path, monkeypatch):
    posts = ["not good at all", "I am gay", "👍"]
    pairs = [(f"the {thing} is {word}", word) for thing in ("tea", "bus", "cat") for word in ("hot", "late")]
    expected = gmcnn.load("twitter-sentiment").scores(posts)
    Bundle.load("twitter-sentiment").save(tmp_path / "starter")
    trained = gmcnn.train(pairs, tmp_path / "own", dev=pairs, epochs=1, device="cpu")
    assert any(source.startswith("Base (en") for source in trained.manifest.sources)
    monkeypatch.setattr("gmcnn.bundle.BASES", tmp_path / "gone")
    assert np.array_equal(gmcnn.load(tmp_path / "starter").scores(posts), expected)
    assert np.array_equal(gmcnn.load(tmp_path / "own").scores(posts), trained.scores(posts))
    with pytest.raises(gmcnn.UserError, match="damaged"):
        gmcnn.load("twitter-sentiment")
