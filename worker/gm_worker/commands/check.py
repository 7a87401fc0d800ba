from pathlib import Path
from typing import Annotated

import typer

from gm_worker.commands import file_options as files
from gm_worker.commands.output import is_terminal, print_json, print_table
from gmcnn.posts.columns import ReadOptions


@files.with_read_options(labelled=True)
def command(
    options: ReadOptions,
    data: files.Data,
    dev: Annotated[Path | None, typer.Option(help="A dev set, to check against DATA.")] = None,
    test: Annotated[Path | None, typer.Option(help="A test set, to check against both.")] = None,
) -> None:
    """Count the classes, and look for duplicates, conflicts, leaks and tokens that give a label away."""
    from gmcnn.bundle import default_tokeniser
    from gmcnn.evaluation.checks import cheap_findings
    from gmcnn.evaluation.giveaways import giveaway_findings
    from gmcnn.posts.dataset import load_dataset

    dataset, *others = (load_dataset(path, options) for path in (data, dev, test) if path)
    findings = [*cheap_findings(dataset, others), *giveaway_findings(dataset, default_tokeniser())]
    counts, total = dataset.label_counts.most_common(), len(dataset.texts)
    if not is_terminal():
        left_out = {reason: len(numbers) for reason, numbers in dataset.left_out.items()}
        print_json({"check": "classes", "count": total, "classes": dict(counts), "left_out": left_out})
        for finding in findings:
            print_json(finding._asdict())
        return
    print_table(
        ("Label", "Posts", "Share"), [(label, count, f"{count / total:.1%}") for label, count in counts]
    )
    if findings:
        print_table(
            ("Finding", "For example"),
            [(finding.message, " | ".join(text[:40] for text in finding.examples)) for finding in findings],
        )
    else:
        print("No faults found.")
