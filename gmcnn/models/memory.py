"""The memorization branch of GM-CNN and IGM-CNN: MInput, chunk-max pooling, and a linear layer.

MInput is the TF-IDF of a post's features, with presence as the term frequency. It stays sparse.
With as many chunks as features nothing is pooled, which is GM-CNN.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from gmcnn.compiled.perfect_hash import find_keys
from gmcnn.text.encoder import Encoded
from gmcnn.text.features import VALUE_BITS, chunk_of_features, list_features


@dataclass(frozen=True)
class Memory:
    rows: np.ndarray  # features.word_rows
    keys: np.ndarray  # [feature], in MInput's order.
    values: np.ndarray  # uint8 [feature]
    weight: np.ndarray  # [chunk, label]

    def pooled_input(self, encoded: Encoded) -> sparse.csr_array:
        """[post, chunk], each row of unit length."""
        return sparse.vstack([self._pool(part) for part in encoded.in_parts()], format="csr")

    def _pool(self, encoded: Encoded) -> sparse.csr_array:
        keys, posts = list_features(encoded, self.rows)
        features = find_keys(self.keys, keys)
        posts, features = posts[features >= 0], features[features >= 0]
        shape = (len(encoded.known_words), len(self.weight))
        cells = posts * shape[1] + chunk_of_features(len(self.keys), shape[1])[features]
        # Sorted by cell and then by value, the last of each cell is its maximum.
        ranked = np.sort(cells << VALUE_BITS | self.values[features])
        maxima = ranked[np.diff(ranked >> VALUE_BITS, append=-1) != 0]
        posts, chunks = np.divmod(maxima >> VALUE_BITS, shape[1])
        values = (maxima % (1 << VALUE_BITS)).astype(np.float32)
        values /= np.sqrt(np.bincount(posts, values**2))[posts]
        return sparse.csr_array((values, (posts.astype(np.int32), chunks.astype(np.int32))), shape=shape)

    def logits(self, encoded: Encoded) -> np.ndarray:
        return self.pooled_input(encoded) @ self.weight.astype(np.float32)
