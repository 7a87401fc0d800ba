"""The docs' Spark examples, on real PySpark. They take minutes: `pip install pyspark; pytest tests/spark`."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet
import pyspark

from devtools.workers import records
from tests.samples import labelled_posts, varied_posts
from tests.streaming.conftest import Stream

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"


def submit(*arguments, folder):
    home = Path(pyspark.__file__).parent
    environment = {"SPARK_HOME": str(home), "SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    command = [home / "bin" / "spark-submit", "--conf", "spark.ui.enabled=false", *arguments]
    done = subprocess.run(
        command, cwd=folder, env=os.environ | environment, capture_output=True, text=True, timeout=500
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout + done.stderr


def test_brand_shares_use_event_time_count_copies_once_honour_deletes_and_flag_a_spike(kafka, tmp_path):
    stream, names = (
        Stream(kafka.address),
        ["bus", "tram", "soup", "app", "shop", "desk", "van", "line", "cafe", "gym"],
    )
    good, bad = ([f"I {feeling} the Acme {name}" for name in names] for feeling in ("love", "hate"))
    windows = {0: [*good, *[bad[0]] * 30], 5: good, 10: [*bad, good[0], "I love Zenith and Acme"]}
    tweets = [
        {
            "id_str": f"{minute}-{number}",
            "text": f"{text} {number}",
            "created_at": f"2024-03-05T08:{minute + 1:02}:00Z",
        }
        for minute, texts in windows.items()
        for number, text in enumerate(texts)
    ]
    (tmp_path / "brands.csv").write_text("label,term\nAcme,acme\nZenith,zenith\n")
    script = EXAMPLES / "brand_shares.py"
    package = re.search(r"--packages (\S+):", script.read_text())[1] + f":{pyspark.__version__}"

    def shares_after(messages):
        stream.send([json.dumps(message).encode() for message in messages])
        stream.consume(
            "--model=twitter-sentiment",
            f"--model={tmp_path}/brands.csv",
            "--include=created_at,platform,copy_key",
        )
        submit(
            "--master=local[1]",
            "--packages",
            package,
            script,
            kafka.address,
            stream.output,
            tmp_path,
            "--once",
            folder=tmp_path,
        )
        rows = pyarrow.parquet.read_table(tmp_path / "shares").to_pylist()
        return {
            (row["brand"], f"{row['start']:%H:%M}"): (row["negative"], row["posts"], row["spike"])
            for row in rows
        }

    expected = {
        ("Acme", "08:00"): (1, 11, False),
        ("Acme", "08:05"): (0, 10, False),
        ("Acme", "08:10"): (10, 12, True),
        ("Zenith", "08:10"): (0, 1, False),
    }
    assert shares_after(tweets[::-1]) == expected
    deletes = [{"delete": {"status": {"id_str": f"10-{number}"}}} for number in range(9)]
    assert shares_after(deletes) == expected | {("Acme", "08:10"): (1, 3, False)}


def test_two_executors_give_the_tags_that_predict_gives(small_model, tmp_path):
    texts = [*varied_posts(20_000), *(text for text, _ in labelled_posts(20_000)), None]
    table, models = (
        pyarrow.table({"id": list(map(str, range(len(texts)))), "text": texts}),
        [str(small_model), "weibo-emotion", "twitter-sentiment"],
    )
    pyarrow.parquet.write_table(table, tmp_path / "posts.parquet", row_group_size=2000)
    settings = ("--master=local-cluster[2,1,1024]", "--conf", "spark.sql.files.maxPartitionBytes=100k")
    log = submit(
        *settings,
        "--conf",
        "spark.scheduler.minRegisteredResourcesRatio=1",
        EXAMPLES / "tag_table.py",
        "posts.parquet",
        "tagged",
        *models,
        folder=tmp_path,
    )
    assert set(re.findall(r"Finished task .* in stage 1\.0 .*\(executor (\d)\)", log)) == {"0", "1"}
    records(
        "predict",
        "--input",
        tmp_path / "posts.parquet",
        "--out",
        tmp_path / "alone.parquet",
        *(f"--model={name}" for name in models),
    )
    tagged = pyarrow.parquet.read_table(tmp_path / "tagged").sort_by("id").drop_columns("text")
    alone = pyarrow.parquet.read_table(tmp_path / "alone.parquet").sort_by("id").select(tagged.column_names)
    assert tagged.to_pylist() == alone.to_pylist()
