"""Small files in the structure of real exports, each of which invites a misreading."""

import json

import pytest

from devtools.workers import run
from tests.samples import FIXTURES

FOLDER = FIXTURES / "files"
CASES = list(map(json.loads, (FOLDER / "cases.jsonl").read_text("utf-8").splitlines()))

# These could be read two ways. The refusal names the option, and the option must work.
REMEDIES = {
    "doccano_hash.csv": ("--label-separator", "#"),
    "own_predictions.csv": ("--label-column", "人工标注"),
}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_each_file_is_read_rightly_or_refused_with_a_remedy(case):
    name, *options = case["command"]
    arguments = [name, *["--input"] * (name == "peek"), FOLDER / case["file"], *options]
    done = run(*arguments)
    if remedy := REMEDIES.get(case["file"]):
        assert (done.returncode, remedy[0] in done.stderr) == (1, True)
        done = run(*arguments, *remedy)
    assert done.returncode == 0, done.stderr
    rows = list(map(json.loads, done.stdout.splitlines()))
    ((check, expected),) = [(key, value) for key, value in case.items() if key not in ("file", "command")]
    if check == "posts":
        assert [[row["outcome"], row["id"], row["text"]] for row in rows] == expected
    elif check == "classes":
        assert rows[0]["classes"] == expected
    elif check in ("count", "never_skipped"):
        assert [row["outcome"] for row in rows] == ["post"] * expected
    elif check == "same_id":
        assert [(row["outcome"], row["id"]) for row in rows] == [("post", "4"), ("delete", "4")]
    elif check == "pairs_agree":
        tokens = [row["tokens"] for row in rows]
        assert (tokens[::2], len(tokens), all(tokens)) == (tokens[1::2], 2 * expected, True)
    else:
        assert (check, len(rows), "lines 2 to 4" in done.stderr) == ("rows_or_warning", 2, True)
