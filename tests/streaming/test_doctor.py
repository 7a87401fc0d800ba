import json

from devtools.workers import records, run


def failed_checks(*options):
    done = run("doctor", *options)
    checks = map(json.loads, done.stdout.splitlines())
    assert done.returncode == 1, done.stdout
    return {check["check"]: check["detail"] for check in checks if check["status"] == "failed"}


def test_doctor_names_each_fix(stream):
    assert {check["status"] for check in records("doctor", *stream.options)} == {"ok", "skipped"}
    failed = failed_checks(
        *("--brokers", stream.brokers, "--input-topic", "absent", "--output-topic", stream.output),
        *("--model", "absent", "--device", "cuda:99", "--redis", "redis://127.0.0.1:1"),
    )
    assert failed.keys() == {"input topic", "model", "device", "redis"}
