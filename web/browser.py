"""A loopback web server that shows the kit and the site's own Browser under one origin.

Browser keeps saved queries and styles in the web browser's storage for its origin, which only a page of
that origin can write. Just Browser's files pass through here: the login and queries go straight to Neo4j.
"""

import logging
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, cast
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, Request, build_opener

from ..analysis.browser.kit import guide_page, kit_queries, loader_page
from ..store.errors import SiteError
from ..store.servers import browser_url
from ..store.site import Site

log = logging.getLogger(__name__)

HOST = "localhost"  # the one name from which Browser plays a guide without further configuration
LOOPBACK = (HOST, "127.0.0.1")
# Narrower than Neo4j's own policy: Browser calls its makers' crash reporter even when told not to.
POLICY = (
    "default-src 'self'; img-src 'self' guides.neo4j.com data:; style-src 'self' 'unsafe-inline'; "
    "connect-src 'self' ws: wss:; base-uri 'none'; object-src 'none'; frame-ancestors 'none'"
)
HTML = {"Content-Type": "text/html; charset=utf-8"}

Reply = tuple[int, dict[str, str], bytes]


class Relay(ThreadingHTTPServer):
    def __init__(self, site: Site, port: int) -> None:
        address = browser_url(site)
        if address is None:
            raise SiteError("Set MEDNET_NEO4J_BROWSER_URL to Neo4j's HTTP address, or use `--save DIR`.")
        self.upstream, _, browser_query = address.partition("/browser/?")
        queries = kit_queries(site.graph)
        self.pages = {"/kit/": loader_page(queries, browser_query), "/kit/guide.html": guide_page(queries)}
        if self.reply("/browser/")[0] != HTTPStatus.OK:
            raise SiteError(f"Neo4j Browser is not at {self.upstream}; mend MEDNET_NEO4J_BROWSER_URL.")
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise SiteError(
                f"Cannot listen on port {port} ({error.strerror}); name another with --port."
            ) from error

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.server_port}/kit/"

    def reply(self, path: str) -> Reply:
        if path in self.pages:
            return HTTPStatus.OK, HTML, self.pages[path].encode()
        if path == "/" or (path.startswith("/browser/") and ".." not in path and "%" not in path):
            return self._fetch(path)  # at "/", Browser asks what kind of server this is
        return HTTPStatus.NOT_FOUND, {}, b""

    def _fetch(self, path: str) -> Reply:
        proxies = ProxyHandler({} if urlsplit(self.upstream).hostname in LOOPBACK else None)
        try:
            request = Request(self.upstream + path, headers={"Accept": "application/json, */*;q=0.1"})
            with build_opener(proxies).open(request, timeout=30) as response:
                headers = {
                    "Content-Type": response.headers.get("Content-Type", ""),
                    "Content-Security-Policy": POLICY,
                }
                return response.status, headers, response.read()
        except HTTPError as error:
            return error.code, {}, b""
        except (OSError, ValueError):
            return HTTPStatus.BAD_GATEWAY, {}, b"Neo4j does not answer."


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        # A web page elsewhere could point a name of its own at this machine, and so read the example ids.
        local = self.headers.get("Host", "").partition(":")[0] in LOOPBACK
        path = self.path.partition("?")[0]
        status, headers, body = (
            cast(Relay, self.server).reply(path) if local else (HTTPStatus.FORBIDDEN, {}, b"")
        )
        with suppress(ConnectionError):  # the tab was closed
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        log.debug(format, *args)
