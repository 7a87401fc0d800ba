"""What it takes to run any server for a while."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path
from typing import Self

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "gm-worker-dev"

# Below the ports that the system gives to outgoing connections, and a block for each process.
_FIRST_PORT = 12_000 + os.getpid() % 200 * 100
_ports = cycle(range(_FIRST_PORT, _FIRST_PORT + 100))


class Unavailable(Exception):
    """This machine lacks what a service needs."""


def free_port() -> int:
    for port in islice(_ports, 100):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise RuntimeError(f"The ports from {_FIRST_PORT} are all in use")


def find_program(name: str, package: str) -> str:
    if path := shutil.which(name):
        return path
    raise Unavailable(f"{name} is not installed. On Debian: apt-get install {package}")


def make_certificate(folder: Path) -> tuple[Path, Path]:
    """A self-signed certificate for 127.0.0.1, and its key. It serves as its own authority."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    request = (
        "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=localhost -addext subjectAltName=IP:127.0.0.1"
    )
    command = [
        find_program("openssl", "openssl"),
        *request.split(),
        "-out",
        str(certificate),
        "-keyout",
        str(key),
    ]
    subprocess.run(command, check=True, capture_output=True)
    return certificate, key


class Server:
    """One process that listens on a port."""

    def __init__(self, command: Sequence[str], port: int, log: Path) -> None:
        self.command, self.port, self.log = command, port, log
        self.process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, start_new_session=True)

    def wait_until_listening(self) -> None:
        deadline = time.monotonic() + 120
        while self.process and self.process.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return
            time.sleep(0.05)
        raise RuntimeError(f"{self.command[0]} did not start: {self.log.read_text()[-2000:]}")

    def signal(self, number: int) -> None:
        if self.process:
            self.process.send_signal(number)

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()


class Service:
    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="gm-worker-dev-"))
        self.servers: list[Server] = []

    def _start(self) -> None:
        for server in self.servers:
            server.start()
        for server in self.servers:
            server.wait_until_listening()

    def __enter__(self) -> Self:
        try:
            self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for server in self.servers:
            server.kill()
        shutil.rmtree(self.folder, ignore_errors=True)
