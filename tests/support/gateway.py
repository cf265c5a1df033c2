"""Stands between a client and the S3 server, to count its requests, slow them or make them fail."""

import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from support.servers import LOOPBACK


@dataclass
class Request:
    method: str
    target: str
    # With their names in lower case.
    headers: dict[str, str]
    body: bytes

    @property
    def writes(self) -> bool:
        return self.method not in ("GET", "HEAD")


@dataclass
class Answer:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)


def refusal(status: int, code: str) -> Answer:
    return Answer(status, f"<Error><Code>{code}</Code><Message>not now</Message></Error>".encode())


class Gateway(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, target_port: int) -> None:
        super().__init__((LOOPBACK, 0), _Handler)
        self.port = self.server_address[1]
        self._target_port = target_port
        # With None for an answer, the connection is closed.
        self.answer: Callable[[Request], Answer | None] = self.forward
        self.requests: list[Request] = []
        self.answered_bytes = 0

    def forward(self, request: Request) -> Answer:
        connection = HTTPConnection(LOOPBACK, self._target_port)
        try:
            connection.request(request.method, request.target, request.body or None, request.headers)
            answer = connection.getresponse()
            return Answer(answer.status, answer.read(), {name.lower(): value for name, value in answer.getheaders()})
        finally:
            connection.close()

    def sent_bytes(self) -> int:
        return sum(len(request.body) for request in self.requests)

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A client that is killed leaves in mid-request."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Gateway

    def _serve(self) -> None:
        self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        headers = {name.lower(): value for name, value in self.headers.items()}
        length = int(headers.get("content-length", 0))
        request = Request(self.command, self.path, headers, self.rfile.read(length))
        self.server.requests.append(request)
        answer = self.server.answer(request) if len(request.body) == length else None
        if answer is None:
            self.close_connection = True
            return
        self.server.answered_bytes += len(answer.body)
        self.send_response_only(answer.status)
        sizes = {} if self.command == "HEAD" else {"content-length": str(len(answer.body))}
        for name, value in (answer.headers | sizes).items():
            if name not in ("transfer-encoding", "connection"):
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer.body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = _serve


@contextmanager
def gateway_to(port: int) -> Iterator[Gateway]:
    with Gateway(port) as gateway:
        threading.Thread(target=gateway.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield gateway
        finally:
            gateway.shutdown()
