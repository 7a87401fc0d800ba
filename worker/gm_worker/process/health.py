"""Serves /metrics, /healthz and /readyz. Health is read from the metrics, so it covers every process."""

import socket
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, make_server

from prometheus_client import CollectorRegistry, make_wsgi_app
from prometheus_client.exposition import ThreadingWSGIServer

from gm_worker.settings.service import ServiceSettings
from gmcnn.errors import UserError


class _Quiet(WSGIRequestHandler):
    timeout = 10

    def log_message(self, *_: Any) -> None:
        pass


@contextmanager
def serving_health(settings: ServiceSettings, registry: CollectorRegistry) -> Iterator[None]:
    progressed_at = time.time()

    def is_alive() -> bool:
        nonlocal progressed_at  # While no process is running, the last time stands and grows old.
        progressed_at = (
            registry.get_sample_value("gm_worker_last_progress_timestamp_seconds") or progressed_at
        )
        return time.time() - progressed_at < settings.stall_limit_s

    def is_ready() -> bool:
        return is_alive() and registry.get_sample_value("gm_worker_ready") == settings.processes

    probes, metrics = {"/healthz": is_alive, "/readyz": is_ready}, make_wsgi_app(registry)

    def application(request: dict[str, Any], respond: Callable[..., Any]) -> Iterable[bytes]:
        path = request["PATH_INFO"]
        if path in ("/", "/metrics"):
            return metrics(request, respond)
        status = "404 Not Found"
        if path in probes:
            status = "200 OK" if probes[path]() else "503 Service Unavailable"
        respond(status, [("Content-Type", "text/plain")])
        return [status.encode() + b"\n"]

    host, _, port = (settings.metrics or "").rpartition(":")

    class Server(ThreadingWSGIServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

    try:
        server = make_server(host.strip("[]") or "127.0.0.1", int(port), application, Server, _Quiet)
    except OSError as error:
        raise UserError(
            f"Cannot serve metrics on {settings.metrics}: {error.strerror}. Choose another --metrics port."
        ) from error
    with server:
        threading.Thread(target=server.serve_forever, args=(0.2,), name="health", daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
