"""Builds CCR-CNN's concepts from WordNet's is-a links."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from gmcnn.errors import UserError
from gmcnn.posts.files import tab_separated

_ANCESTORS = 3
_HYPERNYM_POINTERS = ("@", "@i")


def concepts_from_wordnet(folder: Path, chinese: Path | None) -> Iterator[tuple[str, str, float]]:
    """A noun's concepts are its senses' nearest ancestors. Nearer ones and commoner senses weigh more."""
    names, parents = {}, {}
    for offset, _file, _type, count, *rest in _wordnet_lines(folder / "data.noun"):
        pointers = rest[2 * int(count, 16) + 1 :]
        names[offset] = f"{rest[0]}.{offset}"
        parents[offset] = [
            pointers[at + 1] for at in range(0, len(pointers) - 3, 4) if pointers[at] in _HYPERNYM_POINTERS
        ]
    senses = {
        word: rest[-int(count) :] for word, _type, count, *rest in _wordnet_lines(folder / "index.noun")
    }
    for _, cells in tab_separated(chinese) if chinese else ():
        synset, word = cells[0], cells[-1]
        if synset.endswith("-n") and synset[:-2] in names:
            senses.setdefault(word.replace("+", ""), []).append(synset[:-2])
    for word, offsets in senses.items():
        weights: dict[str, float] = defaultdict(float)
        for rank, offset in enumerate(offsets if "_" not in word else (), 1):
            level = [offset]
            for depth in range(1, _ANCESTORS + 1):
                level = [parent for child in level for parent in parents[child]]
                for ancestor in level:
                    weights[names[ancestor]] += 1 / (rank * depth)
        yield from ((word, concept, round(weight, 4)) for concept, weight in weights.items())


def _wordnet_lines(path: Path) -> Iterator[list[str]]:
    if not path.is_file():
        raise UserError(f"There is no {path}. Give WordNet 3.0's dict folder; Debian's wordnet-base has it.")
    lines = path.read_text("latin-1").splitlines()
    return (line.partition("|")[0].split() for line in lines if not line.startswith(" "))
