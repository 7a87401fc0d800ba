"""Tags short Chinese and English posts with IGM-CNN.

>>> model = gmcnn.load("weibo-emotion")
>>> model.classify(["今天太开心了"])
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gmcnn.errors import UserError

if TYPE_CHECKING:
    from gmcnn.classifier import Classifier, Tag, load
    from gmcnn.training.api import train

__all__ = ["Classifier", "Tag", "UserError", "load", "train"]


def __getattr__(name: str) -> Any:
    # On first use, so that `gm-worker --help` does not wait for numba.
    if name not in __all__:
        raise AttributeError(f"module 'gmcnn' has no attribute {name!r}")
    return getattr(import_module("gmcnn.training.api" if name == "train" else "gmcnn.classifier"), name)
