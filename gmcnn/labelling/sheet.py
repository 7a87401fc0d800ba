"""A sheet that is being labelled, as cells. Every column that it came with is kept."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gmcnn.errors import UserError
from gmcnn.posts.columns import ReadOptions, usual_keys, usual_label
from gmcnn.posts.labels import LABELLER, MODEL_LABEL, BadLabel, LabelReader
from gmcnn.posts.node import Node
from gmcnn.posts.reader import KEEP_ALIVE, Reader
from gmcnn.posts.reading import UNREADABLE, Post
from gmcnn.posts.rows import read_rows

FIRST_COLUMNS = ("id", "text", "label")
GUESS_COLUMNS = ("guess", "guess score")


@dataclass
class SheetRow:
    cells: dict[str, str | None]
    is_persons: bool  # Whether a person gave its label.

    @property
    def text(self) -> str:
        return self.cells["text"] or ""

    def persons_cells(self) -> set[tuple[str, str, str]]:
        """Its label if a person gave it, and any column that no command writes."""
        ours = {"id", "text", *GUESS_COLUMNS, LABELLER, MODEL_LABEL, *["label"] * (not self.is_persons)}
        return {
            (self.text.strip(), name, cell) for name, cell in self.cells.items() if cell and name not in ours
        }

    def fill(self, label: str, labeller: str) -> None:
        self.cells |= {"label": label or None, LABELLER: labeller, MODEL_LABEL: label or None}


def read_sheet(path: Path, options: ReadOptions) -> list[SheetRow]:
    rows = [row for row in read_rows(path, Reader(options)) if row.reading.reason != KEEP_ALIVE]
    for number, reading in rows:
        if type(reading) is not Post:
            raise UserError(
                f"{path}: row {number} holds no post ({reading.reason or 'a delete'}). Mend or remove it."
            )
    if len(options.label_fields) > 1:
        raise UserError("`label` fills one column. Give --label-column once.")
    nodes = [row.reading.node for row in rows]
    keys = tuple(dict.fromkeys(key for node in nodes for key in node.members))
    has_labels = options.label_fields or usual_label(keys) or any(node.key == "data" for node in nodes)
    labels = LabelReader(options, nodes) if has_labels else None
    texts = [options.text_field] if options.text_field else usual_keys(keys, "text")
    taken = {
        *texts,
        options.id_field or next(iter(usual_keys(keys, "id")), ""),
        *(labels.fields if labels else ()),
    }
    sheet = []
    for (number, post), node in zip(rows, nodes, strict=True):
        try:
            own = labels.read(node) if labels else None
            others = {
                f"{key} 2" if key in FIRST_COLUMNS else key: _cell(node.child(key))
                for key in node.members
                if key not in taken
            }
        except (BadLabel, *UNREADABLE) as fault:
            raise UserError(f"{path}: row {number} cannot be read ({fault}). Mend or remove it.") from None
        label = own and (own[0] if len(own) == 1 else str(list(own)))
        cells = dict(zip(FIRST_COLUMNS, (post.id, post.text, label or None), strict=True))
        sheet.append(SheetRow(cells | others, bool(labels and own and not labels.labeller(node, own))))
    return sheet


def _cell(node: Node) -> str | None:
    text = node.text()
    return str(node.json, "utf-8") if text is None and node.content is not None else text or None


def check_no_label_is_lost(path: Path, rows: Sequence[SheetRow]) -> None:
    """Before `rows` are written over whatever is at `path`."""
    if not path.exists() or not path.stat().st_size:
        return
    try:
        theirs = {cell for row in read_sheet(path, ReadOptions()) for cell in row.persons_cells()}
    except UserError as error:
        raise UserError(f"--out may hold labels, which would be lost. Choose another name. {error}") from None
    if lost := len(theirs.difference(*(row.persons_cells() for row in rows))):
        raise UserError(
            f"{path} holds {lost} cells that a person gave, which would be lost. Choose another --out."
        )
