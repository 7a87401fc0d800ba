import csv
import json
import os
import pty
import subprocess
from contextlib import suppress

import openpyxl
import pytest

from devtools.workers import PROGRAM, records, run
from gm_worker.commands.app import COMMANDS
from gm_worker.settings.loading import load_settings
from gm_worker.settings.worker import Settings
from gmcnn import UserError
from gmcnn.posts.columns import ReadOptions
from gmcnn.posts.reader import Reader
from gmcnn.posts.rows import read_rows
from tests.samples import case_bytes, feed_cases, labelled_posts, write_json_lines, write_labelled

AWKWARD = [
    "=HYPERLINK(1) lovely",
    "+1 开心😀",
    "-furious",
    "@ann hello",
    "1-2",
    '"quoted", and\nbroken',
    "<r>x</r>",
]


def on_a_terminal(*arguments):
    reader, writer = pty.openpty()
    environment = os.environ | {"COLUMNS": "120", "TERM": "xterm", "NO_COLOR": ""}
    with subprocess.Popen([*PROGRAM, *map(str, arguments)], stdout=writer, env=environment) as process:
        os.close(writer)
        shown = b""
        with suppress(OSError), os.fdopen(reader, "rb", 0) as screen:
            while chunk := screen.read(4096):
                shown += chunk
    assert process.returncode == 0
    return shown.decode()


@pytest.mark.parametrize("name", [name for commands in COMMANDS.values() for name in commands])
def test_every_command_has_help(name):
    done = run(name, "--help")
    assert (done.returncode, f"gm-worker {name}" in done.stdout) == (0, True)


def test_the_demo_tags_its_posts_by_language():
    results = records("demo")
    tasks = [[tag["task"] for tag in result["tags"]] for result in results]
    assert tasks == [["emotion", "sentiment"]] * 6 + [["sentiment"]] * 3 + [[]]
    assert (results[0]["tags"][0]["label"], results[7]["tags"][0]["label"]) == ("happy", "negative")


def test_bench_reports_rate_stages_memory_and_workers():
    (figures,) = records("bench", "--posts", 2000, "--load", 10**8)
    assert figures["messages"] == 2000
    assert min(figures[name] for name in ("posts_per_second", "classify_microseconds", "peak_memory_mb")) > 0
    assert figures["workers_needed"] > 100


def test_several_models_of_one_language_all_tag_a_post(small_model):
    (result,) = records("predict", "--model", "weibo-emotion", "--model", small_model, "太开心了")
    assert [(tag["task"], tag["label"]) for tag in result["tags"]] == [("emotion", "happy"), ("mood", "glad")]


def test_predict_gives_a_record_for_each_row_and_counts_the_unusable():
    lines = [
        b"not json",
        b'{"id": 7, "text": "lovely"}',
        b"",
        b'{"id": "8", "text": ""}',
        b'{"review": "awful"}',
        b'{"limit": {}}',
    ]
    done = run("predict", "--input", "-", stdin=b"\n".join(lines))
    results = list(map(json.loads, done.stdout.splitlines()))
    assert [
        (result["source"]["row"], result["id"], len(result["tags"]), "reason" in result) for result in results
    ] == [
        (1, None, 0, True),
        (2, "7", 1, False),
        (4, "8", 0, True),
        (5, None, 1, False),
        (6, None, 0, True),
    ]
    assert (done.returncode, "3 of 5 rows" in done.stderr) == (0, True)


def test_a_crawlers_csv_is_read_as_its_messages_are(tmp_path):
    (tmp_path / "a.csv").write_text("id,正文,源微博正文,位置\n1\t,转发微博,太开心了,云溪\n", "utf-8-sig")
    (result,) = records("predict", "--input", tmp_path / "a.csv", "--keep", "位置")
    assert (result["id"], result["tags"][0]["label"], result["fields"]) == ("1", "happy", {"位置": "云溪"})


def test_peek_gives_each_messages_outcome_and_tokens():
    cases = [case for case in feed_cases() if case["payload"]]
    rows = records("peek", "--input", "-", stdin=b"\n".join(case_bytes(case).strip() for case in cases))
    assert [row["outcome"] for row in rows] == [case["expect"]["outcome"] for case in cases]
    assert list(rows[0]) == ["outcome", "format", "id", "text", "tokens", "reason"]
    assert rows[0]["tokens"][:3] == ["soup", "&", "bread"]


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_exported_posts_and_ids_stay_text(tmp_path, name):
    source = write_json_lines(
        tmp_path / "in.jsonl", [{"id": 5900000000000000301, "text": text} for text in AWKWARD]
    )
    records("predict", "--input", source, "--out", tmp_path / name)
    if name == "out.xlsx":
        cells = [cell for row in openpyxl.load_workbook(tmp_path / name).active["B2:C8"] for cell in row]
        assert {cell.data_type for cell in cells} == {"s"}
        assert [cell.value.strip() for cell in cells[1::2]] == AWKWARD
    else:
        assert (tmp_path / name).read_bytes().startswith(b"\xef\xbb\xbf")
        with (tmp_path / name).open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file))
        assert [row["text"] for row in rows] == [*("'" + text for text in AWKWARD[:4]), "1-2\t", *AWKWARD[5:]]
        assert rows[0]["id"] == "5900000000000000301\t"
    assert {row.reading.id for row in read_rows(tmp_path / name, Reader(ReadOptions()))} == {
        "5900000000000000301"
    }


def test_a_terminal_gets_a_table_in_which_posts_stay_text(small_model):
    shown = on_a_terminal(
        "predict", "--model", small_model, "--explain", "[bold]the soup \x1b[2J was furious"
    )
    assert "[bold]the soup" in shown
    assert "\x1b[2J" not in shown
    assert "43mfurious\x1b" in shown


def test_check_train_and_evaluate_on_a_chinese_spreadsheet(tmp_path):
    data = tmp_path / "标注.csv"
    data.write_text(
        "内容,情感\n" + "".join(f"{text},{label}\n" for text, label in labelled_posts(150)) + "没有标签,\n",
        "gb18030",
    )
    assert records("check", data)[0]["classes"] == {"glad": 50, "cross": 50, "scared": 50}
    done = run(
        "train",
        data,
        "--out",
        tmp_path / "mood",
        "--vectors",
        "none",
        "--epochs",
        2,
        "--set",
        "widths=1,2,filters=70",
    )
    assert "in gb18030" in done.stderr
    assert "left out 1 rows (152)" in done.stderr
    test = write_labelled(tmp_path / "test.jsonl", labelled_posts(60, 9))
    (scores,) = records("evaluate", test, "--model", tmp_path / "mood", "--report", tmp_path / "report.html")
    assert scores["macro_f1"] > 0.9
    assert "Confusion" in (tmp_path / "report.html").read_text("utf-8")
    assert "no tag" in on_a_terminal("evaluate", test, "--model", tmp_path / "mood")


def test_a_comparison_resumes_and_covers_every_baseline(tmp_path):
    from gmcnn.comparison.baselines import BASELINES

    data = write_labelled(tmp_path / "data.jsonl", labelled_posts(300))
    options = (
        "compare",
        data,
        "--out",
        tmp_path / "out",
        "--vectors",
        "none",
        "--epochs",
        2,
        "--seeds",
        2,
        "--no-refit",
    )
    (first,) = records(*options, "--arch", "igm-cnn:filters=8")
    standings = {
        row["model"]: row
        for row in records(*options, "--arch", "igm-cnn:filters=8", "--arch", ",".join(BASELINES))
    }
    assert standings["igm-cnn:filters=8"] == first
    assert min(row["accuracy"] for row in standings.values()) > 0.6
    assert (tmp_path / "out" / "comparison.html").read_text("utf-8").count("<circle") == len(BASELINES) + 1


def test_a_sweep_runs_from_no_memory_to_no_pooling(tmp_path):
    data = write_labelled(tmp_path / "data.jsonl", labelled_posts(150))
    steps = records("sweep", data, "--out", tmp_path / "sweep.html", "--vectors", "none", "--epochs", 1)
    assert (steps[0]["chunks"], steps[1]["chunks"], steps[-1]["features_per_chunk"]) == (0, 4, 1)
    assert steps[1]["sparsity"] < steps[-1]["sparsity"]
    assert "<svg" in (tmp_path / "sweep.html").read_text("utf-8")


def test_concepts_come_from_wordnets_hypernyms(tmp_path):
    (tmp_path / "data.noun").write_text(
        "  licence\n001 05 n 01 animal 0 000 | a being\n002 05 n 02 dog 0 hound 0 001 @ 001 n 0000 | a pet\n"
    )
    (tmp_path / "index.noun").write_text("dog n 1 1 @ 1 0 002\n")
    (tmp_path / "chinese.tab").write_text("# header\n002-n\tcmn:lemma\t狗\n", "utf-8")
    records(
        "concepts",
        "--wordnet",
        tmp_path,
        "--chinese",
        tmp_path / "chinese.tab",
        "--out",
        tmp_path / "out.tsv",
    )
    assert (tmp_path / "out.tsv").read_text("utf-8") == "dog\tanimal.001\t1.0\n狗\tanimal.001\t1.0\n"


def test_options_win_over_variables_and_variables_over_the_file(tmp_path, monkeypatch):
    file = tmp_path / "worker.toml"
    file.write_text(
        'brokers = "file"\ninput-topic = "file"\noutput_topic = "out"\n'
        "metrics = 9464\n[kafka]\nlinger.ms = 9\n"
    )
    for name, value in {
        "BROKERS": "variable",
        "INPUT_TOPIC": "variable",
        "MODEL": "a, b",
        "UNTIL_END": "true",
    }.items():
        monkeypatch.setenv(f"GM_WORKER_{name}", value)
    settings = load_settings(Settings, {"brokers": "option", "until_end": None}, file).values()
    assert (settings["brokers"], settings["input_topic"], settings["output_topic"]) == (
        "option",
        "variable",
        "out",
    )
    assert (settings["model"], settings["until_end"], settings["metrics"]) == (["a", "b"], True, "9464")
    assert settings["kafka"][0].get_secret_value() == "linger.ms=9"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"client": "kafka-python"}, "--delivery at-least-once"),
        ({"output_topic": "in"}, "must all differ"),
        ({"brokers": None}, "Give --brokers"),
        ({"processes": "two"}, "--processes"),
        ({"metrics": "localhost"}, "HOST:PORT"),
        ({"input_topic": "^posts.*"}, "only letters"),
    ],
)
def test_a_wrong_setting_is_named(options, message):
    with pytest.raises(UserError, match=message):
        load_settings(Settings, {"brokers": "b", "input_topic": "in", "output_topic": "out"} | options)
