"""Tags short Chinese and English posts with IGM-CNN.

>>> model = gmcnn.load("weibo-emotion")
>>> model.classify(["今天太开心了"])
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gmcnn.errors import UserError, needs_extra

if TYPE_CHECKING:
    from gmcnn.classifier import Classifier
    from gmcnn.estimator import TextClassifier as TextClassifier  # Not in `*`: it needs torch.
    from gmcnn.model_set import ModelSet, load
    from gmcnn.tags import Tag, TaskTag
    from gmcnn.training.api import train

__all__ = ["Classifier", "ModelSet", "Tag", "TaskTag", "UserError", "load", "train"]

_MODULES = {
    "Classifier": "classifier",
    "ModelSet": "model_set",
    "Tag": "tags",
    "TaskTag": "tags",
    "TextClassifier": "estimator",
    "load": "model_set",
    "train": "training.api",
}


def __getattr__(name: str) -> Any:
    # On first use, so that `gm-worker --help` does not wait for numba.
    if name not in _MODULES:
        raise AttributeError(f"module 'gmcnn' has no attribute {name!r}")
    with needs_extra("torch", f"gmcnn.{name}"):
        return getattr(import_module(f"gmcnn.{_MODULES[name]}"), name)
