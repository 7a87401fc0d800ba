"""A transformer small enough to tune in a test."""

import torch
import transformers

import gmcnn
from tests.samples import labelled_posts


def save_tiny_encoder(folder):
    words = " ".join(text for text, _ in labelled_posts(300)).split()
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    pieces += sorted({piece for word in words for piece in ([word] if word.isascii() else word)})
    transformers.BertTokenizer({piece: index for index, piece in enumerate(pieces)}).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    config = transformers.BertConfig(vocab_size=len(pieces), initializer_range=0.2, **sizes)
    transformers.BertModel(config).save_pretrained(folder)
    return str(folder)


def train_with_kept_teacher(folder, **settings):
    """A model like the `small_model` fixture, in `folder`/mood, that can give a second opinion."""
    settings = {"vectors": "none", "epochs": 1, "device": "cpu", "augment": 0} | settings
    gmcnn.train(
        labelled_posts(300),
        folder / "mood",
        dev=labelled_posts(200, seed=1),
        teacher=save_tiny_encoder(folder / "encoder"),
        keep_teacher=True,
        **settings,
    )
    return folder / "mood"
