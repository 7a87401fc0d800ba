"""Loopback stand-ins that follow two published APIs: OpenAI's chat completions, and Confluent's registry."""

import json
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple, Self


class Request(NamedTuple):
    path: str
    headers: Any
    body: Any


class Answer(NamedTuple):
    status: int
    body: Any
    headers: tuple[tuple[str, str], ...] = ()


class WebService:
    def __init__(self) -> None:
        self.requests: list[Request] = []
        service = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

            def do_GET(self) -> None:
                content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                request = Request(self.path.partition("?")[0], self.headers, content and json.loads(content))
                service.requests.append(request)
                status, body, headers = service.answer(request)
                content = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.send_response(status)
                for header in (
                    ("Content-Type", "application/json"),
                    ("Content-Length", len(content)),
                    *headers,
                ):
                    self.send_header(header[0], str(header[1]))
                self.end_headers()
                self.wfile.write(content)

            def do_POST(self) -> None:
                self.do_GET()

            def log_message(self, *_: object) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def answer(self, request: Request) -> Answer:
        raise NotImplementedError

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()


class ChatService(WebService):
    """`reply` gets the post and the request, and gives the model's words or a whole Answer."""

    def __init__(self, reply: Callable[[str, Request], str | Answer]) -> None:
        super().__init__()
        self.url += "/v1"
        self.reply = reply

    @property
    def posts(self) -> list[str]:
        return [_post_in(request) for request in self.requests if request.body]

    def answer(self, request: Request) -> Answer:
        if request.path == "/v1/models":
            return Answer(200, {"object": "list", "data": [{"id": "stand-in", "object": "model"}]})
        reply = self.reply(_post_in(request), request)
        if isinstance(reply, Answer):
            return reply
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": reply}}
        return Answer(200, {"id": "1", "object": "chat.completion", "model": "stand-in", "choices": [choice]})


def _post_in(request: Request) -> str:
    return json.loads(request.body["messages"][-1]["content"])["post"]


class RegistryService(WebService):
    def __init__(self) -> None:
        super().__init__()
        self.failure: Answer | None = None  # While set, it is the answer to everything.
        self._schemas: list[dict[str, Any]] = []
        self._subjects: dict[str, dict[str, Any]] = {}

    def answer(self, request: Request) -> Answer:
        match request.path.split("/")[1:]:
            case _ if self.failure:
                return self.failure
            case ["subjects"]:
                return Answer(200, list(self._subjects))
            case ["subjects", subject, "versions"] if request.body:
                self._schemas.append(request.body)
                self._subjects[subject] = request.body | {
                    "subject": subject,
                    "version": 1,
                    "id": len(self._schemas),
                }
                return Answer(200, self._subjects[subject])
            case ["subjects", subject, *_] if subject in self._subjects:
                return Answer(200, self._subjects[subject])
            case ["schemas", "ids", number] if 0 < int(number) <= len(self._schemas):
                return Answer(200, self._schemas[int(number) - 1])
            case ["schemas", "ids", _]:
                return Answer(404, {"error_code": 40403, "message": "Schema not found"})
        return Answer(404, {"error_code": 404, "message": "HTTP 404 Not Found"})
