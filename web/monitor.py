"""/healthz, /livez and /metrics, served beside the scheduler. They ask for no password."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST

from ..store.monitoring.health import assess
from ..store.monitoring.metrics import render_metrics
from ..store.settings import Settings

log = logging.getLogger(__name__)


@contextmanager
def monitoring(settings: Settings) -> Iterator[str | None]:
    """Gives the address. A taken port is only a warning, since the jobs matter more than their monitor."""
    address = (settings.monitor_host, settings.monitor_port)
    try:
        server = ThreadingHTTPServer(address, partial(_Handler, settings))
    except OSError as error:
        advice = "set MEDNET_MONITOR_HOST or MEDNET_MONITOR_PORT"
        log.warning("Running without /healthz and /metrics: %s:%d: %s; %s.", *address, error.strerror, advice)
        yield None
        return
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://{settings.monitor_host}:{server.server_port}"
        log.info("Serving %s/healthz and /metrics", url)
        try:
            yield url
        finally:
            server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    timeout = 30

    def __init__(self, settings: Settings, *request: Any) -> None:
        self.settings = settings
        super().__init__(*request)

    def do_GET(self) -> None:
        code, kind, body = self._answer(self.path.partition("?")[0])
        self.send_response(code)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        log.debug(format, *args)

    def _answer(self, path: str) -> tuple[HTTPStatus, str, bytes]:
        if path == "/livez":
            return HTTPStatus.OK, "text/plain", b"alive\n"
        if path == "/metrics":
            return HTTPStatus.OK, CONTENT_TYPE_LATEST, render_metrics(assess(self.settings))
        if path == "/healthz":
            status = assess(self.settings)
            code = HTTPStatus.OK if status.healthy else HTTPStatus.SERVICE_UNAVAILABLE
            return code, "application/json", status.model_dump_json().encode()
        return HTTPStatus.NOT_FOUND, "text/plain", b"Try /healthz, /livez or /metrics.\n"
