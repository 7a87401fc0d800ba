"""Starts Apache Kafka and Redis on free loopback ports.

`python -m devtools.services` runs a broker until Ctrl-C.
"""

import argparse
import base64
import fcntl
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Self

KAFKA_VERSION = "4.2.1"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "gm-worker-dev"

SCRAM_USER, SCRAM_PASSWORD, PLAIN_PASSWORD = "worker", "scram-s3cret", "plain-s3cret"

_PROTOCOLS = "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL"
_POM = f"""<project><modelVersion>4.0.0</modelVersion>
<groupId>local</groupId><artifactId>kafka-jars</artifactId><version>1</version><dependencies>
<dependency><groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId>
<version>{KAFKA_VERSION}</version></dependency>
<dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId>
<version>1.7.36</version></dependency>
</dependencies></project>"""


class Unavailable(Exception):
    pass


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _program(name: str, package: str) -> str:
    if path := shutil.which(name):
        return path
    raise Unavailable(f"{name} is not installed. On Debian: apt-get install {package}")


def kafka_jars() -> Path:
    jars = CACHE / f"kafka-{KAFKA_VERSION}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock, tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not jars.exists():
            Path(scratch, "pom.xml").write_text(_POM)
            goal = ["dependency:copy-dependencies", "-DincludeScope=runtime", "-DoutputDirectory=jars"]
            maven = subprocess.run(
                [_program("mvn", "maven"), "-q", "-B", *goal], cwd=scratch, capture_output=True, text=True
            )
            if maven.returncode:
                raise Unavailable(f"Maven could not get Kafka {KAFKA_VERSION}: {maven.stdout[-500:]}")
            Path(scratch, "jars").rename(jars)
    return jars


def make_certificate(folder: Path) -> tuple[Path, Path]:
    """A self-signed certificate for 127.0.0.1, and its key. It serves as its own authority."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    request = (
        "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=localhost -addext subjectAltName=IP:127.0.0.1"
    )
    command = [
        _program("openssl", "openssl"),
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
        raise Unavailable(f"{self.command[0]} did not start: {self.log.read_text()[-2000:]}")

    def signal(self, number: int) -> None:
        if self.process:
            self.process.send_signal(number)

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()


class _Service:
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


class Redis(_Service):
    def __init__(self, *, password: str | None = None, tls: bool = False) -> None:
        program = _program("redis-server", "redis-server")
        super().__init__()
        port = free_port()
        options = [
            "--bind",
            "127.0.0.1",
            "--save",
            "",
            "--dir",
            str(self.folder),
            "--port",
            "0" if tls else str(port),
        ]
        options += ["--requirepass", password] if password else []
        self.url = f"redis{'s' * tls}://{f':{password}@' if password else ''}127.0.0.1:{port}"
        if tls:
            certificate, key = map(str, make_certificate(self.folder))
            options += [
                "--tls-port",
                str(port),
                "--tls-cert-file",
                certificate,
                "--tls-key-file",
                key,
                "--tls-auth-clients",
                "no",
            ]
            self.url += f"?ssl_ca_certs={certificate}"
        self.servers = [Server([program, *options], port, self.folder / "log")]


class Kafka(_Service):
    """A KRaft cluster. `secured` adds a SASL-over-TLS listener and a mutual-TLS one to a single node."""

    def __init__(
        self,
        *,
        nodes: int = 1,
        port: int | None = None,
        secured: bool = False,
        overrides: dict[str, object] | None = None,
    ) -> None:
        self._java = [
            _program("java", "openjdk-17-jre-headless"),
            "-Xmx1g",
            "-XX:+UseG1GC",
            "-XX:MaxGCPauseMillis=20",  # As Kafka's own start script has it.
            "-cp",
            f"{kafka_jars()}/*",
        ]
        super().__init__()
        ports = [(port or free_port(), free_port()) for _ in range(nodes)]
        self.address = ",".join(f"127.0.0.1:{client}" for client, _ in ports)
        self._files = [self.folder / f"{node}.properties" for node in range(nodes)]
        for node, (client, controller) in enumerate(ports):
            settings = {
                "process.roles": "broker,controller",
                "node.id": node,
                "log.dirs": self.folder / str(node),
                "controller.quorum.voters": ",".join(
                    f"{other}@127.0.0.1:{pair[1]}" for other, pair in enumerate(ports)
                ),
                "controller.listener.names": "CONTROLLER",
                "listeners": f"PLAINTEXT://127.0.0.1:{client},CONTROLLER://127.0.0.1:{controller}",
                "listener.security.protocol.map": _PROTOCOLS,
                "auto.create.topics.enable": "false",
                "group.initial.rebalance.delay.ms": 0,
                "group.min.session.timeout.ms": 1000,
                "offsets.topic.num.partitions": nodes,
                "transaction.state.log.num.partitions": nodes,
                "default.replication.factor": nodes,
                "offsets.topic.replication.factor": nodes,
                "transaction.state.log.replication.factor": nodes,
                "min.insync.replicas": nodes // 2 + 1,
                "transaction.state.log.min.isr": nodes // 2 + 1,
                "log.cleaner.dedupe.buffer.size": 1 << 22,
            }
            if secured:
                settings |= self._secure(str(settings["listeners"]))
            settings |= overrides or {}
            self._files[node].write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
            self.servers.append(
                Server(
                    [*self._java, "kafka.Kafka", str(self._files[node])], client, self.folder / f"{node}.log"
                )
            )

    def _secure(self, listeners: str) -> dict[str, object]:
        self.sasl_address, self.mutual_tls_address = (f"127.0.0.1:{free_port()}" for _ in range(2))
        self.certificate, self.key = make_certificate(self.folder)
        keystore = self.folder / "keystore.pem"
        keystore.write_text(self.key.read_text() + self.certificate.read_text())
        modules = "org.apache.kafka.common.security"
        scram = f"{modules}.scram.ScramLoginModule required;"
        plain = f'{modules}.plain.PlainLoginModule required user_{SCRAM_USER}="{PLAIN_PASSWORD}";'
        return {
            "listeners": f"{listeners},SASL_SSL://{self.sasl_address},SSL://{self.mutual_tls_address}",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": keystore,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.certificate,
            "ssl.client.auth": "required",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": scram,
            "listener.name.sasl_ssl.plain.sasl.jaas.config": plain,
        }

    def _start(self) -> None:
        cluster_id = base64.urlsafe_b64encode(b"\0" + uuid.uuid4().bytes[1:]).decode().rstrip("=")
        login = f"SCRAM-SHA-512=[name={SCRAM_USER},password={SCRAM_PASSWORD}]"
        for file in self._files:
            format_storage = [
                "kafka.tools.StorageTool",
                "format",
                "-t",
                cluster_id,
                "-c",
                str(file),
                "--add-scram",
                login,
            ]
            subprocess.run([*self._java, *format_storage], check=True, capture_output=True)
        super()._start()


def main() -> None:
    from devtools.traffic import create_topic

    parser = argparse.ArgumentParser(
        description="Run Apache Kafka on loopback until Ctrl-C. Its data is then deleted."
    )
    parser.add_argument("--port", type=int, default=9092)
    parser.add_argument("--topic", default="posts", help="a topic to create, with 6 partitions")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        socket.create_server(("127.0.0.1", options.port)).close()
        with Kafka(port=options.port) as kafka:
            create_topic(kafka.address, options.topic, partitions=6)
            print(
                f"Kafka is at {kafka.address}, with the topic {options.topic}. Ctrl-C stops it.",
                flush=True,
            )
            signal.pause()
    except KeyboardInterrupt:
        pass
    except (Unavailable, OSError) as error:
        raise SystemExit(f"Cannot start Kafka: {error}") from None


if __name__ == "__main__":
    main()
