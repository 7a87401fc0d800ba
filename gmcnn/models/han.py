"""Yang and others, "Hierarchical Attention Networks for Document Classification" (2016)."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from gmcnn.models.layers import AttentionPool, Bidirectional
from gmcnn.models.network import Network, within

_SENTENCE_ENDS = {".", "..", "!", "!!", "?", "??", "。", "。。", "…", "……", ";"}


class Han(Network):
    """A BiGRU and attention over each sentence's words, and then the same over the sentences."""

    ends_sentence: Tensor

    def __init__(self, *, hidden: int, **shared: Any) -> None:
        super().__init__(features=2 * hidden, **shared)
        self.register_buffer("ends_sentence", torch.zeros(shared["words"], dtype=torch.bool))
        self.word_states = Bidirectional(nn.GRU, shared["dimension"], hidden)
        self.sentence_states = Bidirectional(nn.GRU, 2 * hidden, hidden)
        self.word_pool, self.sentence_pool = AttentionPool(2 * hidden), AttentionPool(2 * hidden)

    def learn_spellings(self, words: Sequence[str]) -> None:
        self.ends_sentence.copy_(torch.tensor([word in _SENTENCE_ENDS for word in words]))

    def represent(self, ids: Tensor, lengths: Tensor) -> Tensor:
        present = within(lengths, ids.shape[1])
        starts = nn.functional.pad(self.ends_sentence[ids[:, :-1]], (1, 0), value=True) & present
        word_counts, sentence_counts = (starts[present].cumsum(0) - 1).bincount(), starts.sum(dim=1)
        sentences = _regroup(self.embedding(ids)[present], word_counts)
        posts = _regroup(
            self.word_pool(self.word_states(sentences, word_counts), word_counts), sentence_counts
        )
        return self.sentence_pool(self.sentence_states(posts, sentence_counts), sentence_counts)


def _regroup(items: Tensor, counts: Tensor) -> Tensor:
    """[item, channel] to [group, position, channel]."""
    filled = within(counts, int(counts.max()))
    return items.new_zeros(*filled.shape, items.shape[1]).index_put((filled,), items)
