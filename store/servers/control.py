"""Starting and stopping a home's servers, by one command at a time."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TYPE_CHECKING
from urllib.parse import quote

from ..access import HOST, Access, access_file, read_access
from ..errors import SiteError

if TYPE_CHECKING:
    from ..site import Site
    from .process import Server

log = logging.getLogger(__name__)


def start_servers(site: Site) -> None:
    """Start whichever local server is not running, and wait until all answer."""
    if site.settings.postgres_url and site.settings.neo4j_url:
        return
    site.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _in_charge(site):
        if not access_file(site.home).exists():
            Access().save(site.home)
        servers = local_servers(site)
        _start(
            site, [server for name, server in servers.items() if not getattr(site.settings, f"{name}_url")]
        )


def stop_servers(site: Site) -> list[str]:
    """Stop the servers that run from this home, and return their names."""
    if not access_file(site.home).exists():
        return []
    site.close()
    from .background import stop_background

    with _in_charge(site):
        first = ["the console"] * stop_background(site.home)
        running = [server for server in local_servers(site).values() if server.process()]
        _in_parallel(lambda server: server.stop(), running)
    return [*first, *(server.name for server in running)]


@contextmanager
def neo4j_stopped(site: Site) -> Iterator[Callable[..., str]]:
    """Stop the local Neo4j, give its `neo4j-admin` as a function, and start it again afterwards."""
    from .neo4j import Neo4j

    if site.settings.neo4j_url:
        raise SiteError("mednet stops only a Neo4j that it started; unset MEDNET_NEO4J_URL to use that one.")
    with _in_charge(site):
        server = Neo4j(site.settings, read_access(site.home))
        server.stop()
        try:
            yield server.admin
        finally:
            _start(site, [server])


def browser_url(site: Site) -> str | None:
    """Neo4j Browser with its connection filled in; None for a user's server whose Browser is not set."""
    login, address = site.neo4j_login, site.settings.neo4j_browser_url
    if not site.settings.neo4j_url:
        address = address or f"http://{HOST}:{read_access(site.home).http_port}"
    if address is None:
        return None
    target = login.url.replace("://", f"://{login.user}@", 1)
    return f"{address.rstrip('/').removesuffix('/browser')}/browser/?dbms={quote(target, safe='')}"


def local_servers(site: Site) -> dict[str, Server]:
    from .neo4j import Neo4j
    from .postgres import Postgres

    access = read_access(site.home)
    return {"postgres": Postgres(site.settings, access), "neo4j": Neo4j(site.settings, access)}


def _start(site: Site, servers: Sequence[Server]) -> None:
    access = servers[0].access
    before = access.model_copy()
    for server in servers:
        if server.is_misplaced():
            log.info("Stopping %s, since its home has moved or has other ports", server.name)
            server.stop()
    stopped = [server for server in servers if server.process() is None]
    for server in stopped:
        server.refuse_shared_files()
        log.info("Starting %s", server.name)
        server.choose_ports()
    if access != before:
        access.save(site.home)
        site.close()
    umask = os.umask(0o022)  # under root, Postgres runs as another user, who must read the downloads
    try:
        _in_parallel(lambda server: server.launch(), stopped)
    finally:
        os.umask(umask)
    for server in servers:
        server.wait_until_ready()


def _in_parallel(action: Callable[[Server], None], servers: Sequence[Server]) -> None:
    with ThreadPoolExecutor() as pool:
        list(pool.map(action, servers))


@contextmanager
def _in_charge(site: Site) -> Iterator[None]:
    from filelock import FileLock, Timeout

    lock = FileLock(site.home / "servers.lock")
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        log.info("Waiting for another command, which is starting or stopping these servers")
        held = lock.acquire()
    with held:
        yield
