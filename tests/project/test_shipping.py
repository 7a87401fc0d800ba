import json
import os
import shutil
import subprocess
import sys
import urllib.parse
import urllib.request
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from devtools.services.servers import Server, Unavailable, free_port
from devtools.workers import Worker, wait_for
from tests.conftest import start_service
from tests.samples import flat_messages
from tests.streaming.conftest import Stream

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"


def test_the_wheel_serves_without_torch_and_without_warnings(kafka, tmp_path):
    def run(*command, check=True):
        environment = os.environ | {"VIRTUAL_ENV": str(tmp_path / "venv"), "PYTHONWARNINGS": "default"}
        done = subprocess.run(
            list(map(str, command)), cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert not (check and done.returncode), done.stderr
        return done

    uv, program = Path(sys.executable).with_name("uv"), tmp_path / "venv" / "bin" / "gm-worker"
    run(uv, "build", "--wheel", "--out-dir", tmp_path, ROOT)
    run(uv, "venv", "--python", sys.executable, "venv")
    run(uv, "pip", "install", *tmp_path.glob("*.whl"))
    stream = Stream(kafka.address)
    stream.send(flat_messages(10))
    log = run(program, "demo").stderr + run(program, "consume", *stream.options, "--until-end").stderr
    assert len(stream.results()) == 10
    assert "Warning" not in log
    refusal = run(program, "train", ROOT / "docs/examples/reviews.csv", "--out", "model", check=False)
    assert 'pip install ".[torch]"' in refusal.stderr


def test_compose_publishes_only_on_loopback():
    services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"].values()
    ports = [port for service in services for port in service.get("ports", ())]
    assert len(ports) == 3
    assert all(port.startswith("127.0.0.1:") for port in ports)


@pytest.fixture
def prometheus():
    def installed():
        if not shutil.which("promtool"):
            raise Unavailable("Prometheus is not installed. On Debian: apt-get install prometheus")
        return ExitStack()

    with ExitStack() as stack:
        yield start_service(stack, installed)


def test_each_alert_stays_quiet_and_then_fires(prometheus):
    done = subprocess.run(
        ["promtool", "test", "rules", "alerts_test.yaml"],
        cwd=DEPLOY / "prometheus",
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_prometheus_answers_every_dashboard_query_from_a_real_worker(prometheus, kafka, tmp_path):
    stream, port = Stream(kafka.address), free_port()
    worker = prometheus.enter_context(Worker(*stream.options)).wait_until_ready()
    job = {
        "job_name": "gm-worker",
        "scrape_interval": "1s",
        "static_configs": [{"targets": [f"127.0.0.1:{worker.port}"]}],
    }
    (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
    options = [
        f"--config.file={tmp_path}/prometheus.yml",
        f"--storage.tsdb.path={tmp_path}",
        f"--web.listen-address=127.0.0.1:{port}",
    ]
    server = Server(["prometheus", *options], port, tmp_path / "log")
    server.start()
    prometheus.callback(server.kill)

    def has_numbers(query):
        stream.send(flat_messages(20))
        encoded = urllib.parse.quote(query.replace("$__rate_interval", "1m"))
        try:
            with urllib.request.urlopen(
                f"http://127.0.0.1:{port}/api/v1/query?query={encoded}", timeout=5
            ) as answer:
                return any(series["value"][1] != "NaN" for series in json.load(answer)["data"]["result"])
        except OSError:
            return False

    panels = json.loads((DEPLOY / "grafana" / "dashboard.json").read_text())["panels"]
    for query in (target["expr"] for panel in panels for target in panel["targets"]):
        assert wait_for(lambda query=query: has_numbers(query), what=query)
