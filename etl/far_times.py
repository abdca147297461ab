"""Postgres has times that Python has not, such as `infinity`. These readers take them as very far off."""

from datetime import UTC, datetime

from psycopg import DataError
from psycopg.abc import Buffer
from psycopg.types.datetime import TimestamptzLoader
from sqlalchemy import Connection

EARLIEST, LATEST = datetime(1700, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC)


class _FarTimeLoader(TimestamptzLoader):
    def load(self, data: Buffer) -> datetime:
        try:
            return super().load(data)
        except DataError:
            return EARLIEST if bytes(data).startswith(b"-") or bytes(data).endswith(b"BC") else LATEST


def read_far_times(connection: Connection) -> None:
    """For as long as the connection lives."""
    connection.connection.adapters.register_loader("timestamptz", _FarTimeLoader)
