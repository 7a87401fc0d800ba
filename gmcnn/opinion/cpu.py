"""The teacher on one CPU core, in int8, through ONNX Runtime."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnxruntime


class CpuTeacher:
    def __init__(self, graph: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # More cores are put to work with more processes.
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])

    def submit(self, posts: Sequence[Sequence[int]]) -> Callable[[], np.ndarray]:
        """One post at a time: int8 steps are sized to a call's whole input, so a batch would change them."""
        logits = np.concatenate(
            [self._session.run(None, {"input_ids": np.array([ids], np.int64)})[0] for ids in posts]
        )
        return lambda: logits
