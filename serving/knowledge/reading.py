"""Works from Postgres. Each statement is a short transaction, so that none holds up a site's TRUNCATE."""

from collections.abc import Iterator, Sequence
from typing import Any

from psycopg.errors import LockNotAvailable
from sqlalchemy.exc import DBAPIError

from ...etl.pages import pages
from ...store.site import Site
from ...text.knowledge.works import Work
from .sources import Source

PAGE = 2000  # keys
# The lock timeout is shorter than a deadlock check, so that the site is never the one to give way.
SETTINGS = "SET LOCAL jit = off; SET LOCAL lock_timeout = '500ms'"
DIGEST = "hashtextextended(concat_ws(chr(31), key, part, title, topics, body), 0)"
_OF_KEYS = "FROM ({}) AS works WHERE key = ANY (%(keys)s::text[])"


def read_rows(site: Site, statement: str, /, **parameters: Any) -> Sequence[Any]:
    while True:
        try:
            with site.engine.begin() as connection:
                connection.exec_driver_sql(SETTINGS)
                return connection.exec_driver_sql(statement, parameters).all()
        except DBAPIError as error:
            if not isinstance(error.orig, LockNotAvailable):
                raise


def read_keys(site: Site, source: Source) -> list[str]:
    return [key for (key,) in read_rows(site, source.keys)]


def read_digests(site: Site, source: Source, keys: Sequence[str]) -> Sequence[Any]:
    """Each work's key and digest."""
    return read_rows(site, f"SELECT key, {DIGEST} {_OF_KEYS.format(source.works)}", keys=list(keys))


def read_works(site: Site, source: Source, keys: Sequence[str]) -> Iterator[Work]:
    statement = f"SELECT key, part, {DIGEST}, title, topics, body {_OF_KEYS.format(source.works)}"
    for page in pages(keys, PAGE):
        yield from map(Work._make, read_rows(site, statement, keys=list(page)))
