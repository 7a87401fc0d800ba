import shutil

import numpy as np
import pytest
import torch
import transformers

import gmcnn
from gm_worker.settings.models import ModelSettings
from gm_worker.tagging.tagger import Tagger
from gmcnn.bundle import Bundle
from gmcnn.evaluation.scores import evaluate
from gmcnn.evaluation.shares import weigh_shares
from gmcnn.opinion.cpu import CpuTeacher
from gmcnn.opinion.gpu import GpuTeacher
from gmcnn.opinion.mixing import sureness
from gmcnn.posts.dataset import load_dataset
from tests.samples import labelled_posts, write_labelled
from tests.teachers import train_with_kept_teacher

POSTS = labelled_posts(400, seed=2)
TEXTS = list(dict.fromkeys(text for text, _ in POSTS))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The fast model has too few words to know most cues. The teacher knows them all."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("gmcnn.training.teacher._LEARNING_RATE", 3e-3)
        return train_with_kept_teacher(tmp_path_factory.mktemp("kept"), vocabulary_size=32, teacher_epochs=15)


def test_a_second_opinion_mends_the_least_sure_posts_and_stays_calibrated(folder, tmp_path):
    posts = load_dataset(write_labelled(tmp_path / "posts.jsonl", POSTS))
    model = gmcnn.load(folder, second_opinion=0.25)
    alone, some, every = weigh_shares(model, posts, [0.25, 1], lambda: evaluate(model, posts))
    assert (alone.sent, some.sent, every.sent) == (0, pytest.approx(0.25, abs=0.08), 1)
    assert every.accuracy > some.accuracy > alone.accuracy
    assert max(some.calibration_error, every.calibration_error) < alone.calibration_error + 0.06


def test_only_the_least_sure_posts_change(folder):
    fast, revised = (gmcnn.load(folder, second_opinion=share).scores(TEXTS) for share in (0, 0.25))
    changed, gaps = (fast != revised).any(axis=1), sureness(fast, None)
    assert gaps[changed].max() < gaps[~changed].min()


@pytest.mark.parametrize("device", ["cpu", *(["cuda"] if torch.cuda.is_available() else [])])
def test_scores_are_identical_alone_and_in_any_batch(folder, device):
    texts = ["soup " * 900, "", "soup \ud83d", "soup [SEP] [PAD]", *TEXTS[:60]]
    together, alone = (gmcnn.load(folder, second_opinion=1, device=device) for _ in range(2))
    assert np.array_equal(together.scores(texts), np.concatenate([alone.scores([text]) for text in texts]))
    assert alone.classify([""]) == [()]


def test_copies_are_scored_once_and_old_texts_are_forgotten(folder):
    model = gmcnn.load(folder, second_opinion=1)
    model.second_opinion.texts_remembered = 3
    first = model.scores(TEXTS[:2] * 5)
    assert np.array_equal(model.scores(TEXTS[:2]), first[:2])
    assert model.second_opinion.counts == {"scored": 2, "copy": 10, "sure": 0}
    model.scores(TEXTS[2:9])
    assert np.array_equal(model.scores(TEXTS[:1]), first[:1])
    assert model.second_opinion.counts["scored"] == 10


def test_both_runtimes_agree_with_transformers_with_several_batches_in_flight(folder):
    """The trays run on a GPU where there is one."""
    kept, texts = folder / "teacher", [" ".join(TEXTS[:count]) for count in (9, 1, 30, 4)] + TEXTS[:300]
    inputs = transformers.AutoTokenizer.from_pretrained(kept)(
        texts, truncation=True, max_length=128, padding=True, return_tensors="pt"
    )
    plain = transformers.AutoModelForSequenceClassification.from_pretrained(kept, dtype=torch.float32)
    expected = plain(**inputs).logits.detach().numpy()
    posts = [
        ids[mask > 0].tolist() for ids, mask in zip(inputs.input_ids, inputs.attention_mask, strict=True)
    ]
    trays = GpuTeacher(kept, 128, "cuda:0" if torch.cuda.is_available() else "cpu")
    pending = [trays.submit(posts[:3]), trays.submit(posts[3:])]
    assert np.allclose(np.concatenate([wait() for wait in pending]), expected, atol=0.05)
    assert np.abs(CpuTeacher(kept / "int8.onnx").submit(posts)() - expected).mean() < 0.1


def test_with_several_labels_a_post_is_as_sure_as_its_closest_call():
    scores = np.array([[0.99, 0.21], [0.6, 0.01], [0, 0]])
    assert sureness(scores, (0.5, 0.2)).round(2).tolist() == [0.06, 0.41, np.inf]


def test_the_worker_asks_only_the_models_that_keep_a_teacher(folder):
    settings = ModelSettings(model=["twitter-sentiment", str(folder)], second_opinion=0.5, device="cpu")
    texts = ["Это сообщение написано по-русски", *TEXTS]
    served = Tagger(settings).submit(texts)().tags
    assert [[(tag.label, tag.score) for tag in tags if tag.task == "mood"] for tags in served] == list(
        map(list, gmcnn.load(folder, second_opinion=0.5).classify(texts))
    )


def test_each_share_has_its_own_fingerprint(folder):
    assert len({gmcnn.load(folder, second_opinion=share).fingerprint for share in (0, 0.1, 0.2)}) == 3


def test_a_damaged_teacher_is_refused_and_the_fast_model_still_serves(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    graph = copy / "teacher" / "int8.onnx"
    graph.write_bytes(graph.read_bytes()[:-1] + b"?")
    with pytest.raises(gmcnn.UserError, match=r"int8\.onnx is missing or damaged"):
        gmcnn.load(copy, second_opinion=0.2)
    assert gmcnn.load(copy).classify(TEXTS) == gmcnn.load(folder).classify(TEXTS)
    Bundle.load(folder).save(copy)
    assert gmcnn.load(copy, second_opinion=0.2).second_opinion


def test_a_kept_teacher_is_as_readable_as_the_rest_and_names_no_path_of_this_machine(folder):
    for file in (folder / "teacher").iterdir():
        assert file.stat().st_mode == (folder / "model.json").stat().st_mode
        assert b"site-packages" not in file.read_bytes()
        assert bytes(folder.parent) not in file.read_bytes(), file


def test_a_model_without_a_teacher_names_the_remedy(small_model):
    with pytest.raises(gmcnn.UserError, match="--keep-teacher"):
        Tagger(ModelSettings(model=[str(small_model)], second_opinion=0.2))
