"""A connection that reads Postgres's change log, many times a second."""

import weakref
from contextlib import suppress
from typing import Any

import psycopg

from ..etl.sync.unseen import Mark, Unseen
from ..store.site import Site

# Planning the statement would take longer than running it, so one plan must suit tables of any size.
# The lock timeout is shorter than a deadlock check, so that a site's TRUNCATE is never the one to give way.
SETTINGS = """
    SET jit = off; SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off;
    SET lock_timeout = '500ms'"""


class ChangeReader:
    """`statement` is one of `unseen_sql`. Whoever has taken in what was read moves `mark` on."""

    def __init__(self, site: Site, statement: str, mark: Mark) -> None:
        self.mark, self._site, self._statement, self._connection = mark, site, statement.encode(), None

    def read(self, **parameters: Any) -> Unseen:
        """In one trip."""
        mark = self.mark
        try:
            while True:
                with suppress(psycopg.errors.LockNotAvailable):
                    rows = self._connected().execute(
                        self._statement, mark.parameters | parameters, prepare=True
                    )
                    return Unseen.of_row(rows.fetchall()[0], mark)
        except psycopg.Error:
            self.mark = mark.after_outage()
            raise

    def _connected(self) -> psycopg.Connection:
        if self._connection is None or self._connection.closed:
            self._connection = self._site.connect()
            weakref.finalize(self, self._connection.close)
            self._connection.autocommit = True
            self._connection.execute(SETTINGS)
        return self._connection
