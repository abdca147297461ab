"""Many HTTP requests at once from one thread, cheaply, since it shares the cores with the server."""

import json
import re
import select
import socket
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

HOST = "127.0.0.1"
CONNECTIONS = 400
REPLY_SECONDS = 10
NO_REPLY = 0
LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)

OnReply = Callable[[int, Any], None]


@dataclass
class _Exchange:
    on_reply: OnReply
    deadline: float
    received: bytearray = field(default_factory=bytearray)


class Client:
    """Each request ends in one call of its `on_reply`: with the status and content, or with `NO_REPLY`."""

    def __init__(self, port: int, headers: Mapping[str, str]) -> None:
        self._address = HOST, port
        self._headers = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        self._idle = list[socket.socket]()
        self._busy = dict[socket.socket, _Exchange]()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *error: object) -> None:
        self.receive_all()
        for connection in self._idle:
            connection.close()

    def send(self, method: str, path: str, body: Any, on_reply: OnReply) -> None:
        connection = self._connection()
        if connection is None:
            on_reply(NO_REPLY, None)
            return
        content = b"" if body is None else json.dumps(body).encode()
        head = f"{method} {path} HTTP/1.1\r\nHost: {HOST}\r\n{self._headers}"
        self._busy[connection] = _Exchange(on_reply, time.time() + REPLY_SECONDS)
        try:
            connection.sendall(f"{head}Content-Length: {len(content)}\r\n\r\n".encode() + content)
        except OSError:
            self._fail(connection)

    def receive_until(self, moment: float) -> None:
        """Looks once even if the moment has passed, or replies would wait while the sender catches up."""
        self._receive(max(moment - time.time(), 0))
        while (left := moment - time.time()) > 0:
            self._receive(left)

    def receive_all(self) -> None:
        while self._busy:
            self._receive(timeout=0.1)

    def _connection(self) -> socket.socket | None:
        while self._idle:
            connection = self._idle.pop()
            if not select.select([connection], [], [], 0)[0]:
                return connection
            connection.close()  # as the server has, which is no fault of the next request
        if len(self._busy) < CONNECTIONS:
            with suppress(OSError):
                connection = socket.create_connection(self._address, REPLY_SECONDS)
                connection.settimeout(None)  # a timeout costs a system call for each read and write
                return connection
        return None

    def _receive(self, timeout: float) -> None:
        # epoll rounds a timeout up to a millisecond, which would be added to every request's time.
        readable, _, _ = select.select(self._busy, [], [], timeout)
        for connection in readable:
            self._read(connection)
        oldest = next(iter(self._busy), None)
        if oldest and self._busy[oldest].deadline < time.time():
            self._fail(oldest)

    def _read(self, connection: socket.socket) -> None:
        try:
            chunk = connection.recv(65_536)
        except OSError:
            chunk = b""
        if not chunk:
            self._fail(connection)
            return
        exchange = self._busy[connection]
        exchange.received += chunk
        if reply := _parse(exchange.received):
            del self._busy[connection]
            self._idle.append(connection)
            exchange.on_reply(*reply)

    def _fail(self, connection: socket.socket) -> None:
        connection.close()
        self._busy.pop(connection).on_reply(NO_REPLY, None)


def _parse(received: bytearray) -> tuple[int, Any] | None:
    """The status and the JSON or text, once the reply is whole. The API states the length of any content."""
    head, separator, content = received.partition(b"\r\n\r\n")
    length = LENGTH.search(head)
    if not separator or len(content) < int(length[1] if length else 0):
        return None
    status = int(head.split(maxsplit=2)[1])
    return status, json.loads(content) if content.startswith(b"{") else content.decode().strip()
