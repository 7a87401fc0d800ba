"""Runs `gm-worker` as users do, and watches it from outside."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

from prometheus_client.parser import text_string_to_metric_families

from devtools.services.servers import free_port

PROGRAM = (str(Path(sys.executable).with_name("gm-worker")),)

Found = TypeVar("Found")


def run(
    *arguments: object, stdin: bytes = b"", env: dict[str, str] | None = None, timeout_s: float = 180
) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(
        [*PROGRAM, *map(str, arguments)],
        input=stdin,
        capture_output=True,
        env=os.environ | (env or {}),
        timeout=timeout_s,
    )
    return subprocess.CompletedProcess(done.args, done.returncode, done.stdout.decode(), done.stderr.decode())


def records(*arguments: object, **options: Any) -> list[Any]:
    """The JSON Lines of a command that must succeed."""
    done = run(*arguments, **options)
    if done.returncode:
        raise AssertionError(f"gm-worker exited with {done.returncode}: {done.stderr[-3000:]}")
    return [json.loads(line) for line in done.stdout.split("\n") if line]


def wait_for(condition: Callable[[], Found], timeout_s: float = 60, what: str = "the condition") -> Found:
    deadline = time.monotonic() + timeout_s
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {timeout_s} s for {what}")
        time.sleep(0.03)
    return found


class Worker:
    """`gm-worker consume` in the background, with its metrics on a free port."""

    def __init__(
        self, *options: object, program: Sequence[str] = PROGRAM, env: dict[str, str] | None = None
    ) -> None:
        self.port = free_port()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        command = [*program, "consume", *map(str, options), "--metrics", str(self.port)]
        self.process = subprocess.Popen(
            command, stderr=self._log, env=os.environ | (env or {}), cwd=Path(__file__).parents[1]
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        self._log.close()

    @property
    def log(self) -> str:
        return os.pread(self._log.fileno(), 1 << 24, 0).decode()

    def get(self, path: str) -> tuple[int, str]:
        try:
            with urllib.request.urlopen(f"http://127.0.0.1:{self.port}{path}", timeout=3) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, ""
        except OSError:
            return 0, ""

    def metric(self, name: str, **labels: str) -> float:
        """The sum of its matching samples. There must be one, so that a wrong name cannot pass for 0."""
        if not (values := self._samples(name, labels)):
            raise LookupError(f"The worker has no metric {name} with the labels {labels}")
        return sum(values)

    def wait_for_metric(self, name: str, least: float = 1, **labels: str) -> float:
        """Also waits for it to appear, as one with labels does when it is first counted."""
        try:
            wait_for(lambda: sum(self._samples(name, labels)) >= least, 120, f"{name} to reach {least}")
        except TimeoutError as error:
            raise TimeoutError(f"{error}: {self.log[-3000:]}") from None
        return self.metric(name, **labels)

    def _samples(self, name: str, labels: dict[str, str]) -> list[float]:
        page = wait_for(lambda: self._check_running() or self.get("/metrics")[1], 120, "the metrics")
        return [
            sample.value
            for family in text_string_to_metric_families(page)
            for sample in family.samples
            if sample.name == f"gm_worker_{name}" and labels.items() <= sample.labels.items()
        ]

    def wait_until_ready(self) -> Self:
        wait_for(lambda: self._check_running() or self.get("/readyz")[0] == 200, 120, "readiness")
        return self

    def _check_running(self) -> None:
        if self.process.poll() is not None:
            raise AssertionError(f"The worker exited: {self.log[-3000:]}")

    def stop(self) -> int:
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(60)
