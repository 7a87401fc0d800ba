import numpy as np
import pytest
import torch

import gmcnn
from gmcnn.bundle import Bundle
from gmcnn.classifier import Classifier
from gmcnn.explanation import Explainer
from gmcnn.models.registry import ARCHITECTURES
from gmcnn.text.packing import pack
from gmcnn.training.vectors import load_vectors
from tests.samples import CUES, labelled_posts

QUICK = {"vectors": "none", "epochs": 2, "device": "cpu"}
POSTS = labelled_posts(90)
TEXTS, LABELS = zip(*POSTS, strict=True)


def best_labels(model, texts):
    return [tags[0].label if tags else None for tags in model.classify(texts)]


@pytest.fixture
def concepts(tmp_path):
    path = tmp_path / "concepts.tsv"
    path.write_text(
        "".join(f"{word}\t{label}\t1\n" for label, words in CUES.items() for word in words), "utf-8"
    )
    return path


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_every_architecture_overfits_reloads_and_ignores_its_neighbours(arch, tmp_path, concepts):
    trained = gmcnn.train(
        POSTS, tmp_path / "model", dev=POSTS, arch=arch, concepts=concepts, **QUICK | {"epochs": 4}
    )
    assert np.mean(np.array(best_labels(trained, TEXTS)) == LABELS) >= 0.95
    model = gmcnn.load(tmp_path / "model")
    assert np.array_equal(model.scores(TEXTS), trained.scores(TEXTS))
    for post in ("开心", "the", TEXTS[0]):
        alone = model.engine.submit(model.encoder.encode(pack([post])))()[0]
        beside = model.engine.submit(model.encoder.encode(pack([post, " . ".join(TEXTS[:9])])))()[0]
        assert np.isfinite(alone).all()
        assert np.allclose(alone, beside, atol=1e-3)


def test_a_seed_reproduces_a_run(tmp_path):
    first, again, other = (
        gmcnn.train(POSTS, tmp_path / "model", seed=seed, **QUICK).fingerprint for seed in (1, 1, 2)
    )
    assert first == again != other


def test_igm_cnn_pools_to_at_most_a_third_of_its_features(small_model, tmp_path):
    tensors = Bundle.load(small_model).tensors
    assert 3 * len(tensors["memory.weight"]) <= len(tensors["memory.keys"])
    with pytest.raises(gmcnn.UserError, match="gm-cnn"):
        gmcnn.train(POSTS, tmp_path / "model", chunks=10**6, **QUICK)


def test_a_multi_label_model_gives_any_number_of_tags(tmp_path):
    pairs = [
        (f"{one} {other}", [label, second])
        for (one, label), (other, second) in zip(POSTS, labelled_posts(91, 5)[1:], strict=True)
    ]
    model = gmcnn.train([*labelled_posts(200, 3), *pairs], tmp_path / "model", **QUICK | {"epochs": 4})
    both, one = model.classify(
        ["the soup was wonderful today . my neighbour was furious", "the tram was creepy today"]
    )
    assert ({tag.label for tag in both}, [tag.label for tag in one]) == ({"glad", "cross"}, ["scared"])
    plain = Classifier(Bundle.load(tmp_path / "model"), compiled=False)
    assert np.allclose(plain.scores(TEXTS), model.scores(TEXTS), atol=0.03)


@pytest.mark.parametrize(
    ("posts", "options", "message"),
    [
        ([("fine", "glad")] * 9, {}, "at least two labels"),
        (POSTS, {"dev": [("fine", "gald")]}, "Is it 'glad'"),
        (POSTS, {"arch": "bert"}, "Choose from"),
        (POSTS, {"network": {"filter": 3}}, "It has: .*filters"),
        (POSTS, {"network": {"filters": -1}}, "does not suit"),
        (POSTS, {"arch": "transformer", "network": {"heads": 7}}, "do not fit together"),
        (POSTS, {"arch": "ccr-cnn"}, "--concepts"),
        (POSTS, {"channels": "static"}, "--vectors auto"),
        (POSTS, {"vectors": "missing.vec"}, "no vector file"),
        (POSTS, {"vectors": "no-such/model"}, "--vectors none"),
    ],
)
def test_a_run_that_cannot_work_says_why(tmp_path, posts, options, message):
    with pytest.raises(gmcnn.UserError, match=message):
        gmcnn.train(posts, tmp_path / "model", **QUICK | options)
    assert not (tmp_path / "model").exists()


def test_an_option_that_has_no_effect_is_reported(tmp_path, caplog):
    gmcnn.train(POSTS, tmp_path / "model", dev=POSTS, arch="gm-cnn", chunks=4, augment=0, **QUICK)
    assert "--chunks has no effect without --arch igm-cnn" in caplog.text
    assert "--augment has no effect without --teacher" in caplog.text


def class_vectors(extra):
    chance = np.random.default_rng(0)
    directions = dict(zip(CUES, chance.normal(size=(3, 16)), strict=True))
    words = {word: label for label, cues in CUES.items() for word in cues} | extra
    return {
        word: (directions[label] + 0.1 * chance.normal(size=16)).astype("<f4")
        for word, label in words.items()
    }


@pytest.mark.parametrize("channels", ["tuned", "static", "multichannel"])
def test_a_common_word_that_training_lacks_is_understood_through_its_vector(tmp_path, channels):
    unseen = {"高兴": "glad", "愤怒": "cross", "恐惧": "scared"}
    lines = [f"{word} {' '.join(map(str, vector))}\n" for word, vector in class_vectors(unseen).items()]
    (tmp_path / "glove.txt").write_text("".join(lines), "utf-8")
    options = QUICK | {"vectors": str(tmp_path / "glove.txt"), "vocabulary_size": 8000, "channels": channels}
    model = gmcnn.train(POSTS, tmp_path / "model", dev=labelled_posts(30, 1), **options)
    assert best_labels(model, [f"the soup was {word} today" for word in unseen]) == list(unseen.values())


def test_word2vec_text_and_binary_files_give_the_same_vectors(tmp_path):
    vectors = class_vectors({})
    header = f"{len(vectors)} 16\n".encode()
    (tmp_path / "a.vec").write_bytes(
        header + "".join(f"{word} {' '.join(map(str, row))} \r\n" for word, row in vectors.items()).encode()
    )
    (tmp_path / "a.bin").write_bytes(
        header + b"".join(word.encode() + b" " + row.tobytes() + b"\n" for word, row in vectors.items())
    )
    text, binary = (
        load_vectors([str(tmp_path / name)], ["开心", "absent", "awful"]) for name in ("a.vec", "a.bin")
    )
    assert np.allclose(text, binary)
    assert text.any(axis=1).tolist() == [True, False, True]


@pytest.fixture
def tiny_encoder(tmp_path):
    """A Hugging Face encoder with random weights, in a local folder."""
    import transformers

    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    pieces += sorted(
        {piece for word in " ".join(TEXTS).split() for piece in ([word] if word.isascii() else word)}
    )
    transformers.BertTokenizer({piece: index for index, piece in enumerate(pieces)}).save_pretrained(
        tmp_path / "encoder"
    )
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    transformers.BertModel(
        transformers.BertConfig(vocab_size=len(pieces), initializer_range=0.2, **sizes)
    ).save_pretrained(tmp_path / "encoder")
    return str(tmp_path / "encoder")


def test_a_words_vector_is_the_mean_of_its_pieces(tiny_encoder):
    first, second, word, unknown = load_vectors([tiny_encoder], ["开", "心", "开心", "zzz"])
    assert np.allclose(word, (first + second) / 2, atol=1e-5)
    assert not unknown.any()


def test_an_interrupted_teacher_resumes_to_the_same_scores(tiny_encoder, tmp_path, monkeypatch):
    from gmcnn.training import teacher

    monkeypatch.setattr(teacher, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    truth, shares = np.array(LABELS)[:, None] == list(CUES), []

    def scores(folder, progress):
        options = {
            "epochs": 2,
            "multi_label": False,
            "device": "cpu",
            "folder": tmp_path / folder,
            "progress": progress,
        }
        return teacher.Teacher(tiny_encoder, list(TEXTS), truth, **options).probabilities(TEXTS)

    def interrupt(_doing, share):
        if share >= 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        scores("interrupted", interrupt)
    resumed = scores("interrupted", lambda _doing, share: shares.append(share))
    assert min(shares) > 0.5
    assert np.array_equal(resumed, scores("whole", lambda *_: None))


def test_a_student_learns_from_unlabelled_posts_through_its_teacher(tiny_encoder, tmp_path, monkeypatch):
    monkeypatch.setattr("gmcnn.training.teacher._LEARNING_RATE", 3e-3)
    unlabelled = [f"{text} marmalade" for text, label in labelled_posts(300, 7) if label == "cross"]
    options = QUICK | {"teacher": tiny_encoder, "teacher_epochs": 40, "augment": 1, "unlabelled": unlabelled}
    model = gmcnn.train(labelled_posts(400), tmp_path / "model", dev=labelled_posts(30, 1), **options)
    assert model.manifest.training["teacher_dev_scores"]["accuracy"] > 0.8
    assert best_labels(model, ["marmalade", "wonderful soup"]) == ["cross", "glad"]


def test_an_explanation_points_at_the_telling_word_in_the_original_text(small_model):
    text = "\u200bThe ＴＲＡＭ was FURIOUS today"
    best = Explainer(gmcnn.load(small_model), Bundle.load(small_model)).explain(text, "cross")[0]
    assert best.text == text[best.start : best.end] == "FURIOUS"
    assert best.generalization > 0
    assert best.memorization > 0
