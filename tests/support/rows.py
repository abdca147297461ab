"""Writing and reading the site's tables as the site itself would."""

from itertools import groupby

from sqlalchemy import text

from mednet.schema.tables import SCHEMA, metadata


def insert(site, table, rows):
    """Rows may name different columns; the rest take their defaults."""
    with site.engine.begin() as connection:
        for _, alike in groupby(rows, key=sorted):
            connection.execute(metadata.tables[f"{SCHEMA}.{table}"].insert(), list(alike))


def sql(site, statement, **parameters):
    """Run and commit one statement; a query's rows come back as tuples."""
    with site.engine.begin() as connection:
        result = connection.execute(text(statement), parameters)
        return [tuple(row) for row in result] if result.returns_rows else None


def with_triggers_off(site, table, statement):
    """As `pg_restore --disable-triggers` writes."""
    alter = f"ALTER TABLE mednet.{table}"
    sql(site, f"{alter} DISABLE TRIGGER USER; {statement}; {alter} ENABLE TRIGGER USER")
