"""A Redis server, with a password and TLS if wanted."""

import redis

from devtools.services.servers import Server, Service, find_program, free_port, make_certificate
from devtools.workers import wait_for


class Redis(Service):
    def __init__(self, *, password: str | None = None, tls: bool = False, cluster: bool = False) -> None:
        program = find_program("redis-server", "redis-server")
        super().__init__()
        port = free_port()
        options = {"bind": "127.0.0.1", "save": "", "dir": self.folder, "port": port}
        options |= {"requirepass": password} if password else {}
        options |= {"cluster-enabled": "yes", "cluster-port": free_port()} if cluster else {}
        self.url = f"redis{'s' * tls}://{f':{password}@' if password else ''}127.0.0.1:{port}"
        if tls:
            certificate, key = make_certificate(self.folder)
            options |= {"port": 0, "tls-port": port, "tls-auth-clients": "no"}
            options |= {"tls-cert-file": certificate, "tls-key-file": key}
            self.url += f"?ssl_ca_certs={certificate}"
        arguments = [part for name, value in options.items() for part in (f"--{name}", str(value))]
        self.servers = [Server([program, *arguments], port, self.folder / "log")]
        self._is_cluster = cluster

    def _start(self) -> None:
        super()._start()
        if self._is_cluster:  # One node that owns every slot.
            with redis.Redis.from_url(self.url) as client:
                client.execute_command("CLUSTER ADDSLOTSRANGE", 0, 16383)
                wait_for(lambda: client.execute_command("CLUSTER INFO")["cluster_state"] == "ok")
