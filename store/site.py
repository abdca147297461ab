"""One site: its settings, its home folder, and connections that open when first used."""

from __future__ import annotations

from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from ..gnn.data.progress import Progress, silent
from .errors import SiteError
from .ownership import own_access
from .settings import Settings

if TYPE_CHECKING:
    from neo4j import Driver
    from psycopg import Connection
    from sqlalchemy import Engine
    from sqlalchemy.pool import ConnectionPoolEntry

    from ..etl.graph import Graph
    from .locks import Locks


class Neo4jLogin(NamedTuple):
    url: str
    user: str
    password: str
    database: str


class Site:
    def __init__(self, settings: Settings, progress: Progress = silent) -> None:
        self.settings = settings
        self.progress = progress
        self._opened = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    @property
    def home(self) -> Path:
        return self.settings.home

    @property
    def latest_atlas(self) -> Path:
        """The last that was made of the live graph, which the console shows to editors."""
        return self.home / "reports" / "latest-atlas.html"

    @property
    def is_local(self) -> bool:
        return not (self.settings.postgres_url or self.settings.neo4j_url)

    @property
    def postgres_url(self) -> str:
        own = self.settings.postgres_url
        return own.get_secret_value() if own else own_access(self.home, "Postgres").postgres_url

    @property
    def neo4j_login(self) -> Neo4jLogin:
        own = self.settings
        if own.neo4j_url:
            password = own.neo4j_password.get_secret_value() if own.neo4j_password else ""
            return Neo4jLogin(own.neo4j_url, own.neo4j_user, password, own.neo4j_database)
        access = own_access(self.home, "Neo4j")
        return Neo4jLogin(access.neo4j_url, "neo4j", access.neo4j_password, "neo4j")

    @cached_property
    def engine(self) -> Engine:
        from sqlalchemy import create_engine, event

        engine = create_engine("postgresql+psycopg://", creator=self.connect, hide_parameters=True)
        event.listen(engine, "checkout", _on_checkout)
        self._opened.callback(engine.dispose)
        return engine

    @cached_property
    def graph(self) -> Graph:
        from ..etl.graph import Graph

        driver = self._opened.enter_context(self._open_driver())
        # A job that has lost its locks must stop writing before another job starts to.
        return Graph(driver, self.neo4j_login.database, before_write=self._confirm_locks)

    @cached_property
    def locks(self) -> Locks:
        from .locks import Locks

        return Locks(self.connect)

    def connect(self) -> Connection:
        """A Postgres connection outside the engine's pool; the caller closes it."""
        from ..etl.postgres import connect

        return connect(_libpq_options(self.postgres_url))

    def migrate(self) -> None:
        """Bring both databases to the current schema."""
        from ..etl.sync.position import read_position
        from ..schema.migrate import migrate_postgres

        migrate_postgres(self.engine, lambda query: self.graph.read(query))
        with self.locks.holding("graph"), self.engine.begin() as connection:
            read_position(connection)  # which names the site, so that even its first dump is known as its own
        self.graph.migrate()

    def close(self) -> None:
        """Close the connections. They open again when next used."""
        self._opened.close()
        for name in ("engine", "graph"):
            self.__dict__.pop(name, None)

    def _confirm_locks(self) -> None:
        self.locks.confirm()

    def _open_driver(self) -> Driver:
        from neo4j import GraphDatabase

        login = self.neo4j_login
        driver = GraphDatabase.driver(
            login.url,
            auth=(login.user, login.password),
            connection_timeout=10,
            connection_acquisition_timeout=15,  # a frozen server accepts a connection, and then says nothing
            liveness_check_timeout=3,
            notifications_min_severity="OFF",
            telemetry_disabled=True,
        )
        try:
            driver.verify_connectivity()  # a transaction would retry for 30 seconds before it said so
        except BaseException:
            driver.close()
            raise
        return driver


def _on_checkout(connection: Connection, entry: ConnectionPoolEntry, _: object) -> None:
    """Tells Postgres who uses the connection now. That is also the pool's ping, so it adds no round trip."""
    from psycopg import Error
    from sqlalchemy.exc import InvalidatePoolError

    from .actors import ping_as_actor

    try:
        entry.info["actor"] = ping_as_actor(connection, entry.info.get("actor"))
    except Error as error:
        if connection.closed:
            raise InvalidatePoolError from error  # on which the pool connects anew
        raise


def _libpq_options(url: str) -> dict[str, Any]:
    from psycopg import ProgrammingError
    from psycopg.conninfo import conninfo_to_dict

    # libpq's own message would quote the password, as would one about a host or port made from a piece of it.
    with suppress(ProgrammingError):
        options = conninfo_to_dict(url)
        if "@" not in f"{options.get('host')}{options.get('dbname')}":
            return options
    raise SiteError(
        "MEDNET_POSTGRES_URL cannot be read; write it as postgresql://USER@HOST:5432/DATABASE, "
        "with the password after `USER:` and its special characters percent-encoded."
    )
