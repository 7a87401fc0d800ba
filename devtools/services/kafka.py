"""An Apache Kafka cluster, run from the jars that Maven fetches."""

import base64
import fcntl
import subprocess
import tempfile
import uuid
from pathlib import Path

from devtools.services.proxy import Proxy
from devtools.services.servers import (
    CACHE,
    Server,
    Service,
    Unavailable,
    find_program,
    free_port,
    make_certificate,
)

KAFKA_VERSION = "4.2.1"

SCRAM_USER, SCRAM_PASSWORD, PLAIN_PASSWORD = "worker", "scram-s3cret", "plain-s3cret"
GUEST = "guest"  # Logs in by PLAIN with the same password, and has only the rights that a test grants.

_PROTOCOLS = "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,PROXIED:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL"
_POM = f"""<project><modelVersion>4.0.0</modelVersion>
<groupId>local</groupId><artifactId>kafka-jars</artifactId><version>1</version><dependencies>
<dependency><groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId>
<version>{KAFKA_VERSION}</version></dependency>
<dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId>
<version>1.7.36</version></dependency>
</dependencies></project>"""


def kafka_jars() -> Path:
    jars = CACHE / f"kafka-{KAFKA_VERSION}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock, tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not jars.exists():
            Path(scratch, "pom.xml").write_text(_POM)
            goal = ["dependency:copy-dependencies", "-DincludeScope=runtime", "-DoutputDirectory=jars"]
            maven = subprocess.run(
                [find_program("mvn", "maven"), "-q", "-B", *goal], cwd=scratch, capture_output=True, text=True
            )
            if maven.returncode:
                raise Unavailable(f"Maven could not get Kafka {KAFKA_VERSION}: {maven.stdout[-500:]}")
            Path(scratch, "jars").rename(jars)
    return jars


class Kafka(Service):
    """A KRaft cluster. `secured` gives a single node ACLs, a SASL-over-TLS listener and a mutual-TLS one."""

    def __init__(
        self,
        *,
        nodes: int = 1,
        port: int | None = None,
        secured: bool = False,
        overrides: dict[str, object] | None = None,
    ) -> None:
        self._java = [
            find_program("java", "openjdk-17-jre-headless"),
            "-Xmx1g",
            "-XX:+UseG1GC",
            "-XX:MaxGCPauseMillis=20",  # As Kafka's own start script has it.
            "-cp",
            f"{kafka_jars()}/*",
        ]
        super().__init__()
        ports = [(port or free_port(), free_port()) for _ in range(nodes)]
        self.address = ",".join(f"127.0.0.1:{client}" for client, _ in ports)
        self._proxy_ports = [(free_port(), free_port()) for _ in range(nodes)]
        self._files = [self.folder / f"{node}.properties" for node in range(nodes)]
        for node, (client, controller) in enumerate(ports):
            outer, inner = self._proxy_ports[node]
            listeners = f"PLAINTEXT://127.0.0.1:{client},CONTROLLER://127.0.0.1:{controller}"
            listeners += self._secure_listeners() if secured else ""
            settings = {
                "process.roles": "broker,controller",
                "node.id": node,
                "log.dirs": self.folder / str(node),
                "controller.quorum.voters": ",".join(
                    f"{other}@127.0.0.1:{pair[1]}" for other, pair in enumerate(ports)
                ),
                "controller.listener.names": "CONTROLLER",
                "listeners": f"{listeners},PROXIED://127.0.0.1:{inner}",
                "advertised.listeners": f"{listeners},PROXIED://127.0.0.1:{outer}",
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
                settings |= self._security()
            settings |= overrides or {}
            self._files[node].write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
            self.servers.append(
                Server(
                    [*self._java, "kafka.Kafka", str(self._files[node])], client, self.folder / f"{node}.log"
                )
            )

    def proxy(self, node: int = 0) -> Proxy:
        """A client that starts at this proxy's address reaches the node through it alone."""
        return Proxy(*self._proxy_ports[node])

    def _secure_listeners(self) -> str:
        self.sasl_address, self.mutual_tls_address = (f"127.0.0.1:{free_port()}" for _ in range(2))
        return f",SASL_SSL://{self.sasl_address},SSL://{self.mutual_tls_address}"

    def _security(self) -> dict[str, object]:
        self.certificate, self.key = make_certificate(self.folder)
        keystore = self.folder / "keystore.pem"
        keystore.write_text(self.key.read_text() + self.certificate.read_text())
        modules = "org.apache.kafka.common.security"
        scram = f"{modules}.scram.ScramLoginModule required;"
        users = " ".join(f'user_{name}="{PLAIN_PASSWORD}"' for name in (SCRAM_USER, GUEST))
        plain = f"{modules}.plain.PlainLoginModule required {users};"
        # It takes unsigned JSON Web Tokens.
        bearer = f'{modules}.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="x";'
        return {
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": f"User:ANONYMOUS;User:{SCRAM_USER};User:CN=localhost",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": keystore,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.certificate,
            "ssl.client.auth": "required",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512,OAUTHBEARER",
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": scram,
            "listener.name.sasl_ssl.plain.sasl.jaas.config": plain,
            "listener.name.sasl_ssl.oauthbearer.sasl.jaas.config": bearer,
        }

    def _start(self) -> None:
        cluster_id = base64.urlsafe_b64encode(b"\0" + uuid.uuid4().bytes[1:]).decode().rstrip("=")
        login = f"SCRAM-SHA-512=[name={SCRAM_USER},password={SCRAM_PASSWORD}]"
        for file in self._files:
            format_storage = ["kafka.tools.StorageTool", "format", "-t", cluster_id, "-c", str(file)]
            subprocess.run(
                [*self._java, *format_storage, "--add-scram", login], check=True, capture_output=True
            )
        super()._start()
