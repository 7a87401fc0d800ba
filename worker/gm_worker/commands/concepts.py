import logging
from pathlib import Path
from typing import Annotated

import typer

from gm_worker.commands.paths import check_output
from gmcnn.training.wordnet import concepts_from_wordnet

log = logging.getLogger(__name__)


def command(
    out: Annotated[Path, typer.Option(help="The file to write, for train --concepts.")],
    wordnet: Annotated[Path, typer.Option(help="WordNet 3.0's dict folder.")] = Path("/usr/share/wordnet"),
    chinese: Annotated[
        Path | None, typer.Option(help="Chinese Open Wordnet's .tab file, to add Chinese words.")
    ] = None,
) -> None:
    """Build a file of word, concept and weight from WordNet's nouns and their hypernyms."""
    check_output("--out", out, chinese)
    lines = [
        f"{word}\t{concept}\t{weight}\n" for word, concept, weight in concepts_from_wordnet(wordnet, chinese)
    ]
    out.write_text("".join(lines), "utf-8")
    log.info("Wrote %d lines to %s", len(lines), out)
