"""Another database, read with the user's own SELECT statements and never written."""

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, date, datetime, timedelta, tzinfo
from decimal import Decimal
from itertools import filterfalse
from pathlib import Path

import psycopg
import sqlalchemy as sa
from psycopg.abc import AdaptContext, Buffer
from psycopg.adapt import Loader
from sqlalchemy.exc import ArgumentError, NoSuchModuleError, SQLAlchemyError

from ..errors import EtlError
from ..postgres import TCP_TIMEOUTS
from ..times import NO_TIME, parse_time
from .options import ImportOptions
from .sources import BATCH_ROWS, Batch, Source, Wanted, as_text, in_batches, shown, unused

# One snapshot for all queries, so that a row never refers to one that came after its table was read.
_READING = {
    "postgresql": {"isolation_level": "REPEATABLE READ", "postgresql_readonly": True},
    "mysql": {"isolation_level": "REPEATABLE READ"},
    "mariadb": {"isolation_level": "REPEATABLE READ"},
}
_SMALLEST_EPOCH_MILLISECONDS = 10**11
_SAMPLES = 100

Rows = Iterator[tuple[int, list[str | None]]]


@contextmanager
def connected(address: str, folder: Path) -> Iterator[sa.Connection]:
    url = _url(address, folder)
    try:
        engine = sa.create_engine(url, poolclass=sa.NullPool, hide_parameters=True)
    except (ImportError, NoSuchModuleError) as error:
        raise EtlError(f"No driver for {url.drivername} ({error}); install one with pip.") from None
    with _explained(url, "Cannot connect to the mapping's database", "check its URL and that it is running"):
        connection = engine.connect().execution_options(**_READING.get(engine.dialect.name, {}))
    with connection:
        if engine.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN")  # its driver starts no transaction for reading
        elif isinstance(driver := connection.connection.driver_connection, psycopg.Connection):
            for name in ("date", "timestamp", "timestamptz", "time", "timetz", "interval"):
                driver.adapters.register_loader(name, _TimeOrText)
        yield connection


def has_table(connection: sa.Connection, name: str) -> bool:
    """Also one that we may not read, so that a missing grant is an error and never a silent fallback."""
    schema, _, table = name.rpartition(".")
    with _explained(connection.engine.url, f"Cannot look for the table {name}", "check the database"):
        return sa.inspect(connection).has_table(table, schema or None)


class _TimeOrText(Loader):
    """A time that Python lacks, such as `infinity`, comes as its text, and so fails no query."""

    def __init__(self, oid: int, context: AdaptContext | None = None) -> None:
        super().__init__(oid, context)
        usual = psycopg.adapters.get_loader(oid, self.format)
        assert usual
        self._usual = usual(oid, context)

    def load(self, data: Buffer) -> object:
        try:
            return self._usual.load(data)
        except (psycopg.DataError, NotImplementedError):
            return bytes(data).decode()


def _url(address: str, folder: Path) -> sa.URL:
    try:
        url = sa.make_url(address)
        if "@" in f"{url.host}{url.database if url.password else ''}":
            raise ValueError("a part of the password was taken for the host")
    except (ArgumentError, ValueError):
        raise EtlError(
            "The mapping's database is not a URL; write it as postgresql://USER@HOST/DATABASE, "
            "with the password after `USER:` and its special characters percent-encoded."
        ) from None
    if url.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
        options = {"connect_timeout": "10", **TCP_TIMEOUTS, **url.query}
        return url.set(drivername="postgresql+psycopg", query=options)
    if url.get_backend_name() == "sqlite" and "uri" not in url.query:
        if not (file := folder / (url.database or "")).is_file():
            raise EtlError(f"{file} does not exist; correct the mapping's database.")
        return url.set(database=str(file))
    return url


@contextmanager
def _explained(url: sa.URL, what: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except SQLAlchemyError as error:
        cause = " ".join(str(getattr(error, "orig", None) or error).partition("\n")[0].split())
        for secret in filter(None, [url.password, url.query.get("password")]):
            cause = cause.replace(str(secret), "***")
        raise EtlError(f"{what} ({cause}); {remedy}.") from None


class Query:
    def __init__(self, connection: sa.Connection, name: str, select: str, zone: tzinfo) -> None:
        self._connection, self._name, self._zone = connection, name, zone
        literal = select.strip().removesuffix(";").replace(":", r"\:")  # else :word would be a parameter
        self._subquery = sa.text(f"{literal}\n").columns().subquery("source")
        with self._explained():
            self.header = list(connection.execute(self._select(sa.text("*")).where(sa.false())).keys())

    def column(self, name: str) -> str:
        """As the query spells it."""
        return self.header[Wanted({name: name}, [name]).locate(self.header, self._name)[name]]

    def source(
        self, rows: Callable[[], Rows], table: sa.Table, wanted: Wanted, options: ImportOptions
    ) -> Source:
        positions = wanted.locate(self.header, self._name)

        def read() -> Iterator[Batch]:
            return in_batches(rows(), positions)

        ignored = unused(self.header, positions)
        return Source(self._name, table, list(positions), read, options, "row", ignored=ignored)

    def rows(self, time_column: str | None, since: datetime | None, deleted_column: str | None) -> Rows:
        statement = self._select(sa.text("*")).execution_options(yield_per=BATCH_ROWS)
        if time_column and since:
            time = sa.column(time_column)
            is_wanted = (time >= self._comparable(time_column, since)) | time.is_(None)
            if deleted_column:  # marking a row need not move its time
                is_wanted |= sa.cast(sa.column(deleted_column), sa.Text).not_in(["false", "0", ""])
            statement = statement.where(is_wanted)
        with self._explained(), self._connection.execute(statement) as result:
            yield from ((number, [as_text(value) for value in row]) for number, row in enumerate(result, 1))

    def newest(self, time_column: str) -> datetime | None:
        """Leaves out rows dated in the future, one of which would hide all that come before it."""
        time, now = sa.column(time_column), self._comparable(time_column, datetime.now(UTC))
        with self._explained():
            value = self._connection.scalar(self._select(sa.func.max(time)).where(time <= now))
        try:
            return None if _is_no_time(value) else parse_time(as_text(value) or "", self._zone, lambda: None)
        except ValueError as error:
            raise self._not_a_time(time_column, value) from error

    def _comparable(self, time_column: str, moment: datetime) -> sa.ColumnElement:
        """`moment`, or a little earlier, in the form that the column has. SQLite has no type for times."""
        time, local = sa.column(time_column), moment.astimezone(self._zone)
        with self._explained():
            samples = self._select(time).where(time.is_not(None)).limit(_SAMPLES)
            sample = next(filterfalse(_is_no_time, self._connection.scalars(samples).all()), None)
        match sample:
            case None:
                return time  # there is no value to compare
            case datetime():
                return sa.literal(moment if sample.tzinfo else local.replace(tzinfo=None))
            case date():
                return sa.literal(local.date())
            case int() | float() | Decimal():
                return sa.literal(
                    int(moment.timestamp()) * (1000 if sample > _SMALLEST_EPOCH_MILLISECONDS else 1)
                )
            case str() if re.match(r"\d{4}-\d\d-\d\d", sample):
                return sa.literal(str(local.date() - timedelta(days=1)))  # whatever zone the text names
        raise self._not_a_time(time_column, sample)

    def _not_a_time(self, time_column: str, value: object) -> EtlError:
        return EtlError(
            f"{self._name}, column {time_column}: {shown(str(value))} is not a time that sorts in order; "
            "choose another time_column, or convert it in the select."
        )

    def _select(self, what: sa.ColumnElement | sa.TextClause) -> sa.Select:
        return sa.select(what).select_from(self._subquery)

    def _explained(self) -> AbstractContextManager[None]:
        return _explained(self._connection.engine.url, f"{self._name} failed", "correct it in the mapping")


def _is_no_time(value: object) -> bool:
    return value is None or bool(NO_TIME.fullmatch(str(value).lower()))
