"""A GPU's faults are staged here: no test can count on a broken one."""

import numpy as np
import pytest
import torch

from gmcnn import UserError
from gmcnn.bundle import Bundle
from gmcnn.engines import choice, devices
from gmcnn.engines.cpu import CpuEngine


def without_a_compiler(_logits):
    raise RuntimeError("Failed to find C compiler.\nPlease specify via CC.")


def one_post_wrong(logits):
    logits[-1, 0] += 0.1
    return logits


FAULTS = {
    "Failed to find C compiler": without_a_compiler,
    "differ from the CPU's by up to 0.1": one_post_wrong,
    "differ from the CPU's by up to nan": lambda logits: logits * np.nan,
}


@pytest.fixture
def choose_with(small_model, monkeypatch):
    def choose(device, fault):
        class Staged(CpuEngine):
            name = "staged"

            def submit(self, encoded):
                return lambda: fault(CpuEngine.submit(self, encoded)())

        monkeypatch.setattr(devices, "_has_driver", lambda: True)
        monkeypatch.setattr(devices, "_try_torch", lambda _gpu: None)
        monkeypatch.setattr(
            choice, "load_engine", lambda bundle, on, **_: (CpuEngine if on == "cpu" else Staged)(bundle)
        )
        chosen, engine = choice.choose_engine(Bundle.load(small_model), device)
        return chosen, engine.name

    return choose


def test_a_gpu_that_scores_as_the_cpu_does_is_used(choose_with):
    assert choose_with("auto", np.copy) == ("cuda:0", "staged")
    assert choose_with("auto:1", np.copy) == choose_with("cuda:1", np.copy) == ("cuda:1", "staged")


@pytest.mark.parametrize("cause", FAULTS)
def test_auto_leaves_a_gpu_that_fails_its_trial_and_cuda_refuses_it(choose_with, cause, caplog):
    assert choose_with("auto", FAULTS[cause]) == ("cpu", "compiled")
    assert cause in caplog.text
    with pytest.raises(UserError, match=f"{cause}.*--device cpu"):
        choose_with("cuda", FAULTS[cause])


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a torch that cannot use a GPU")
def test_a_gpu_that_torch_counts_but_cannot_use_is_not_taken(monkeypatch, caplog):
    monkeypatch.setattr(devices.ctypes, "CDLL", lambda _name: None)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    assert (devices.gpu_count(), devices.choose_device("auto")) == (0, "cpu")
    assert "Using the CPU, as the GPU cuda:0 cannot be used" in caplog.text
