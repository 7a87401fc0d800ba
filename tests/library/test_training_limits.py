"""What training must not keep, and must not use up."""

import subprocess
import sys

import pytest
import torch

import gmcnn
from gmcnn.bundle import BASES, Bundle
from gmcnn.posts.dataset import Dataset
from gmcnn.training.recipe import train_model
from gmcnn.training.settings import TrainSettings
from gmcnn.training.vocabulary import without_identifiers
from tests.samples import labelled_posts

IDENTIFIERS = {
    "13812345678": ["13812345678"],
    "１３９８７６５４３２１": ["13987654321"],
    "+44 (7700) 900-461": ["7700"],
    "137 2468 1357": ["2468", "1357"],
    "11010519491231002X": ["11010519491231002x"],
    "tel13655501234": ["tel13655501234"],
    "E12345678": ["e12345678"],
    "Zhangwq.Lovelace@examplecorp.cn": ["zhangwq", "lovelace", "examplecorp"],
}


def test_no_file_of_a_model_keeps_an_identifier_from_its_posts(tmp_path):
    contacts = " , ".join(f"联系{identifier}" for identifier in IDENTIFIERS)
    posts = [(f"{text} {contacts} since 2019", label) for text, label in labelled_posts(30)]
    gmcnn.train(posts, tmp_path / "model", vectors="none", epochs=1, refit=False, device="cpu")
    stored = b"".join(file.read_bytes() for file in (tmp_path / "model").glob("*.json"))
    assert [part for parts in IDENTIFIERS.values() for part in parts if f'{part}"'.encode() in stored] == []
    assert {"联系", "2019"} <= set(Bundle.load(tmp_path / "model").words)


@pytest.mark.parametrize("base", sorted(BASES.glob("*")), ids=lambda base: base.name)
def test_a_base_keeps_no_identifier(base):
    assert [word for word in Bundle.load(base).words if without_identifiers(word) != word] == []


def test_training_takes_one_thread_and_gives_the_others_back(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    texts, labels = zip(*labelled_posts(30), strict=True)
    before, used = torch.get_num_threads(), set()

    def watch(doing, _share):
        if doing.startswith("Training"):
            used.add(torch.get_num_threads())

    torch.set_num_threads(3)
    try:
        data = Dataset("posts", list(texts), [(label,) for label in labels])
        train_model(data, data, TrainSettings(vectors="none", epochs=1, device="cpu"), progress=watch)
        assert (used, torch.get_num_threads()) == ({1}, 3)
    finally:
        torch.set_num_threads(before)


_MANY_LABELS = """
import resource, numpy as np
from gmcnn.text.encoder import Encoded
from gmcnn.text.features import word_rows
from gmcnn.training.memory import MemoryFitter
ids = np.random.default_rng(0).integers(3, 20_000, 300_000, np.int32)
posts = Encoded(ids, np.arange(10_001) * 30, np.ones(10_000, np.int32))
truth = np.arange(10_000)[:, None] % 1000 == np.arange(1000)
MemoryFitter(word_rows([f"w{number}" for number in range(20_000)]), posts, truth)
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="ru_maxrss is in kilobytes only on Linux")
def test_the_features_of_a_thousand_labels_on_ten_thousand_posts_fit_in_two_gigabytes():
    """Weighing the features is where a whole run peaks, and takes seconds where the run takes minutes."""
    done = subprocess.run([sys.executable, "-c", _MANY_LABELS], capture_output=True, text=True, check=True)
    assert int(done.stdout) < 2_000_000
