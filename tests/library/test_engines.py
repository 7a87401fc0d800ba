import os
import random
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import gmcnn
from gmcnn.bundle import Bundle, starter_names
from gmcnn.classifier import Classifier
from gmcnn.engines.choice import submit_together
from gmcnn.engines.cpu_memory import MemoryBranch
from gmcnn.engines.splitting import submit_in_halves_if_needed
from gmcnn.models.memory import Memory
from gmcnn.text.features import word_rows
from gmcnn.text.packing import pack
from tests.samples import labelled_posts, varied_posts


def posts_from(words, count):
    chance = random.Random(0)
    return [" ".join(chance.choices(words[3:4000], k=chance.randint(1, 40))) for _ in range(count)]


@pytest.mark.parametrize("name", starter_names())
def test_the_compiled_engine_agrees_with_torch(name):
    bundle = Bundle.load(name)
    posts = posts_from(bundle.words, 2000)
    compiled, plain = (Classifier(bundle, compiled=flag).scores(posts) for flag in (True, False))
    assert (compiled.argmax(1) == plain.argmax(1)).mean() >= 0.99
    assert np.abs(compiled - plain).max() < 0.04


@pytest.mark.parametrize("name", starter_names())
def test_scores_are_identical_alone_and_in_any_batch(name):
    model = gmcnn.load(name)
    posts = ["好", "a", "", "。", "好 good " * 900, *posts_from(Bundle.load(name).words, 100)]
    together = model.scores(posts)
    assert np.array_equal(together, np.concatenate([model.scores([post]) for post in posts]))
    assert np.array_equal(together, model.scores(posts[::-1])[::-1])


@pytest.mark.parametrize("platform", ["weibo", "twitter"])
def test_starters_score_together_exactly_as_they_do_alone(platform):
    names = [name for name in starter_names() if name.startswith(platform)]
    models, words = gmcnn.load(names).models, Bundle.load(names[0]).words
    posts = [*posts_from(words, 600), " ".join(words[3:900]), words[9] * 500]
    encoded = models[0].encoder.encode(pack(posts))
    together = submit_together([model.engine for model in models], encoded)
    for model, logits in zip(models, together, strict=True):
        assert np.array_equal(logits(), model.engine.submit(encoded)())


@pytest.mark.parametrize("chunks", [1, 4, 3000, 80_000])
def test_the_compiled_memory_pools_as_the_plain_one_does(chunks):
    bundle = Bundle.load("weibo-emotion")
    keys, values = bundle.tensor("memory.keys"), bundle.tensor("memory.values")
    weight = np.random.default_rng(0).normal(size=(chunks, 6)).astype(np.float16)
    changed = Bundle.assemble(bundle.manifest, bundle.words, {**bundle.tensors, "memory.weight": weight})
    encoded = gmcnn.load("weibo-emotion").encoder.encode(
        pack([*varied_posts(300), "".join(bundle.words[3:900])])
    )
    logits = np.zeros((301, 6), np.float32)
    MemoryBranch.of(changed).add_to(logits, encoded)
    expected = Memory(word_rows(bundle.words), keys, values, weight).logits(encoded)
    assert np.abs(logits / bundle.tensor("mix.memory") - expected).max() < 0.005


def test_serving_does_not_import_torch():
    program = (
        "import sys, gmcnn; gmcnn.load('weibo-emotion').classify(['好']); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_text_with_no_known_word_gets_no_tag():
    assert (
        gmcnn.load("twitter-sentiment").classify(["", " ", "?!", "http://t.cn/x", "@someone", "zxqvjkw"])
        == [()] * 6
    )


def test_top_k_and_min_score_choose_among_the_scores(small_model):
    model = gmcnn.load(small_model)
    (tags,) = model.classify(["wonderful soup"], top_k=9)
    assert [tag.score for tag in tags] == pytest.approx(
        sorted(model.scores(["wonderful soup"])[0], reverse=True), abs=6e-4
    )
    assert tags[0].label == "glad"
    assert model.classify(["wonderful soup", "soup"], top_k=3, min_score=0.9) == [tags[:1], ()]
    assert model.classify([]) == []


def test_one_classifier_serves_several_threads(small_model):
    model, texts = gmcnn.load(small_model), [text for text, _ in labelled_posts(3000)]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(model.classify, [texts] * 8)) == [model.classify(texts)] * 8


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
def test_asking_for_a_missing_gpu_names_the_remedy():
    with pytest.raises(gmcnn.UserError, match="--device cpu"):
        gmcnn.load("weibo-emotion", device="cuda")


def test_a_batch_too_large_for_memory_is_split_and_loses_nothing(small_model):
    model = gmcnn.load(small_model)
    encoded = model.encoder.encode(pack([text for text, _ in labelled_posts(50)]))

    def cramped(batch):
        if len(batch.known_words) > 7:
            raise torch.OutOfMemoryError
        return model.engine.submit(batch)

    assert np.array_equal(submit_in_halves_if_needed(cramped, encoded)(), model.engine.submit(encoded)())


@pytest.mark.parametrize("name", ["weibo-emotion", "small"])
def test_the_triton_kernels_agree_with_torch_with_several_batches_in_flight(name, small_model):
    """On a GPU where there is one, else in Triton's interpreter."""
    device = "cuda:0" if torch.cuda.is_available() else "cpu"
    pytest.importorskip("triton")
    from gmcnn.engines.gpu import GpuEngine

    bundle = Bundle.load(small_model if name == "small" else name)
    plain, compiled, engine = (
        Classifier(bundle, compiled=False),
        Classifier(bundle),
        GpuEngine(bundle, device),
    )
    posts = [bundle.words[5], f"{bundle.words[5]} " * 32, *posts_from(bundle.words, 10)]
    batches = [plain.encoder.encode(pack(posts[start : start + 4])) for start in (0, 4, 8)]
    for batch, pending in [(batch, engine.submit(batch)) for batch in batches]:
        assert np.allclose(pending(), compiled.engine.submit(batch)(), atol=1e-3)
        assert np.allclose(pending(), plain.engine.submit(batch)(), atol=0.15)


@pytest.mark.skipif(torch.cuda.is_available(), reason="counts the loads of Triton's interpreter")
def test_the_triton_kernels_work_grows_in_line_with_a_posts_length(small_model, monkeypatch):
    builder = pytest.importorskip("triton.runtime.interpreter").InterpreterBuilder
    from gmcnn.engines.gpu import GpuEngine

    load, loads = builder.create_masked_load, Counter()
    monkeypatch.setattr(builder, "create_masked_load", lambda *given: loads.update([words]) or load(*given))
    engine, encoder = GpuEngine(Bundle.load(small_model), "cpu"), gmcnn.load(small_model).encoder
    for words in (30, 120):
        engine.submit(encoder.encode(pack(["soup " * words])))()
    assert 0 < loads[120] <= 4 * loads[30]


def test_the_triton_kernels_compile_for_an_h100():
    """The interpreter accepts code that the compiler refuses."""
    pytest.importorskip("triton")
    environment = os.environ | {"TRITON_INTERPRET": "0"}
    done = subprocess.run(
        [sys.executable, "-m", "tests.library.compile_kernels"],
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.stdout.split() == ["_convolve", "_list_entries", "_pool_and_weigh"], done.stderr


@pytest.mark.parametrize("name", ["weibo-emotion", "twitter-sentiment"])
def test_one_text_a_call_gets_the_tag_that_it_gets_in_a_batch(name):
    odd = [
        "",
        "😂",
        "。",
        "not gooood st*pid",
        "真是拉鸡",
        "Le train est en retard",
        "a " * 1500,
        "好" * 2500,
        "a\0\0",
        "\ud83d",
    ]
    model, texts = (
        gmcnn.load(name),
        [*odd, *varied_posts(200), *(text for text, _ in labelled_posts(200)), *odd],
    )
    assert [model.classify([text])[0] for text in texts] == model.classify(texts)
