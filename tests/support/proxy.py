"""A loopback TCP proxy that can cut a connection in mid-read, as a failing network does, or balance load."""

import select
import socket
import socketserver
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from support.servers import LOOPBACK


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, target_port: int) -> None:
        super().__init__((LOOPBACK, 0), socketserver.BaseRequestHandler)
        self.port = self.server_address[1]
        # Gives the port to which a new connection goes.
        self.route: Callable[[], int] = lambda: target_port
        # That port, for each connection that has ended.
        self.ended: list[int] = []
        # Each connection is cut once the server has sent this many bytes through it.
        self.cut_after: int | None = None
        self.cuts = 0
        # A connection stands still after so many bytes, until this is unset.
        self.hold_after: int | None = None
        # Everything that the server has sent, as an eavesdropper would see it.
        self.overheard = bytearray()

    def finish_request(self, request: Any, client_address: Any) -> None:
        port = self.route()
        with suppress(ConnectionError), socket.create_connection((LOOPBACK, port)) as server:
            for end in (request, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._relay(request, server)
        self.ended.append(port)

    def _relay(self, client: socket.socket, server: socket.socket) -> None:
        passed = 0
        while True:
            while self.hold_after is not None and passed > self.hold_after:
                time.sleep(0.01)
            sender = select.select([client, server], [], [])[0][0]
            data = sender.recv(1 << 16)
            if not data:
                return
            if sender is client:
                server.sendall(data)
            elif self.cut_after is not None and passed + len(data) > self.cut_after:
                self.cuts += 1
                client.sendall(data[: self.cut_after - passed])
                return
            else:
                passed += len(data)
                self.overheard += data
                client.sendall(data)


@contextmanager
def proxy_to(port: int) -> Iterator[Proxy]:
    with Proxy(port) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()


@contextmanager
def closed_port() -> Iterator[int]:
    """A loopback port that refuses connections, held so that nothing else can listen on it."""
    with socket.socket() as holder:
        holder.bind((LOOPBACK, 0))
        yield holder.getsockname()[1]
