"""Wall time and memory of what users call, on a small input and on one ten times larger."""

import csv
import gzip
import json
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import pyarrow
import pyarrow.parquet
import xlsxwriter

from benchmarks.corpus import Corpus, corpus_parser
from benchmarks.measuring import broker, print_table
from devtools.services.web import ChatService
from devtools.traffic import create_topic
from devtools.workers import PROGRAM, Worker


def timed(*arguments: object, copies: int = 1) -> tuple[float, float]:
    """Seconds, and peak megabytes as the kernel counts them for a process started by a small parent."""
    report = (
        "import resource, subprocess as s, sys;"
        "s.run(sys.argv[1:], check=True, stdout=s.DEVNULL, stderr=s.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    started = time.perf_counter()
    processes = [
        subprocess.Popen(
            [sys.executable, "-S", "-c", report, *PROGRAM, *map(str, arguments)], stdout=subprocess.PIPE
        )
        for _ in range(copies)
    ]
    peak_kb = max(int(process.communicate()[0]) for process in processes)
    return time.perf_counter() - started, peak_kb * 1024 / 1e6


def write_files(folder: Path, rows: list[dict[str, str]]) -> None:
    folder.mkdir()
    lines = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()
    (folder / "posts.jsonl").write_bytes(lines)
    (folder / "posts.jsonl.gz").write_bytes(gzip.compress(lines, 1))
    (folder / "posts.json").write_text(json.dumps(rows, ensure_ascii=False), "utf-8")
    table = [list(rows[0]), *(list(row.values()) for row in rows)]
    with (folder / "posts.csv").open("w", encoding="gb18030", newline="") as file:
        csv.writer(file).writerows(table)
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), folder / "posts.parquet")
    with xlsxwriter.Workbook(
        folder / "posts.xlsx", {"strings_to_urls": False, "strings_to_formulas": False}
    ) as book:
        sheet = book.add_worksheet()
        for number, cells in enumerate(table):
            sheet.write_row(number, 0, cells)


def seconds_until_ready(brokers: str) -> float:
    topic, started = create_topic(brokers), time.perf_counter()
    with Worker("--brokers", brokers, "--input-topic", topic, "--output-topic", "started") as worker:
        worker.wait_until_ready()
        return time.perf_counter() - started


def gains_from_two_processes(file: Path, rounds: int = 5) -> list[float]:
    pairs = (
        [timed("predict", "--input", file, copies=copies)[0] for copies in (1, 2)] for _ in range(rounds)
    )
    return sorted(2 * one / two for one, two in pairs)


def main() -> None:
    parser = corpus_parser(__doc__)
    parser.add_argument("--brokers", help="default: start one")
    options = parser.parse_args()
    corpus, model = Corpus.from_options(options), options.model[0]
    with broker(options.brokers) as brokers:
        starts = [("consume, until ready", sorted(seconds_until_ready(brokers) for _ in range(3))[1])]
    for arguments in (["--help"], ["consume", "--help"], ["predict", "今天真开心"]):
        starts.append((" ".join(arguments), sorted(timed(*arguments)[0] for _ in range(3))[1]))
    print_table(("Start", "Seconds"), [(name, f"{seconds:.2f}") for name, seconds in starts])

    posts = zip(cycle(corpus.unseen), cycle(corpus.sets[0].label_names))
    rows = [
        {"id": str(number), "text": text, "label": label}
        for number, (text, label) in enumerate(islice(posts, 200_000))
    ]
    with tempfile.TemporaryDirectory() as scratch, ChatService(lambda *_: "yes") as chat:
        small, large = Path(scratch, "small"), Path(scratch, "large")
        write_files(small, rows[:20_000])
        write_files(large, rows)
        for folder, count in ((small, 200), (large, 2000)):
            corpus.write_terms(folder / "brands.csv")
            (folder / "labels.csv").write_text("label,description\nyes,\nno,\n")
            real = [
                {"text": text, "label": labels[0]}
                for text, labels in zip(corpus.sets[0].texts, corpus.sets[0].labels, strict=True)
            ]
            for name, part in (
                ("few", real),
                ("empty", [row | {"label": ""} for row in rows[:count]]),
            ):
                (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in part[:count]))
        jobs = [
            *(
                f"predict --input {{}}/posts.{kind}"
                for kind in ("jsonl", "jsonl.gz", "json", "csv", "parquet", "xlsx")
            ),
            *(f"predict --input {{}}/posts.jsonl --out {{}}/out.{kind}" for kind in ("csv", "xlsx")),
            "predict --input {}/posts.jsonl --out {}/out.parquet",
            "predict --input {}/posts.jsonl --include text,author,created_at,language,copy_key,message",
            "predict --input {}/posts.jsonl --model {}/brands.csv",
            "sample --input {}/posts.jsonl --out {}/sheet.xlsx",
            f"sample --input {{}}/posts.jsonl --out {{}}/sheet.xlsx --model {model}",
            f"label {{}}/empty.jsonl --labels {{}}/labels.csv --labeller {chat.url} --out {{}}/a.xlsx",
            f"train {{}}/few.jsonl --from {model} --out {{}}/corrected",
            "check {}/posts.csv",
            f"evaluate {{}}/posts.csv --model {model}",
            f"evaluate {{}}/posts.csv --model {model} --model {{}}/corrected",
        ]
        results = [
            (
                job.replace("{}/", ""),
                *(
                    "{:.1f} s, {:.0f} MB".format(*timed(*job.replace("{}", str(folder)).split()))
                    for folder in (small, large)
                ),
            )
            for job in jobs
        ]
        print_table(("Command", "20,000 rows", "200,000 rows"), results)
        (large / "long.jsonl").write_bytes((large / "posts.jsonl").read_bytes() * 4)
        gains = ", ".join(f"{gain:.2f}" for gain in gains_from_two_processes(large / "long.jsonl"))
        print(f"Two predict processes at once do {gains} times the work of one.")
        (small / "few.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows[:5000]))
        seconds, _ = timed("predict", "--explain", "--input", small / "few.jsonl")
        print(f"predict --explain on 5,000 rows: {seconds:.1f} s.")


if __name__ == "__main__":
    main()
