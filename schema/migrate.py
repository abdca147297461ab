"""Bring Postgres to the schema of this release."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Engine, func, select, text
from sqlalchemy.schema import CreateSchema

from .errors import SchemaError
from .tables import SCHEMA

MIGRATIONS = Path(__file__).parent / "migrations"
# These run with their owner's rights. Our triggers fire without the right to execute them. With it, any role
# could hang one on a temporary table of its own. A restore gives it back, so every `migrate` takes it again.
PUBLIC_TRIGGER_FUNCTIONS = text(f"""
    SELECT oid::regprocedure::text FROM pg_proc
    WHERE pronamespace = '{SCHEMA}'::regnamespace AND prosecdef AND prorettype = 'trigger'::regtype
        AND has_function_privilege('public', oid, 'EXECUTE')""")


def migrate_postgres(engine: Engine, read_graph: Callable[[str], list[Any]]) -> None:
    """Apply the missing migrations in one transaction. Concurrent callers take turns.

    `read_graph` runs Cypher, for a migration that moves something out of the graph.
    """
    with engine.begin() as connection:
        connection.execute(select(func.pg_advisory_xact_lock(func.hashtext("mednet.migrate"))))
        if not engine.dialect.has_schema(connection, SCHEMA):  # IF NOT EXISTS would need the right to create
            connection.execute(CreateSchema(SCHEMA))
        config = Config(attributes={"connection": connection, "read_graph": read_graph})
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        try:
            command.upgrade(config, "head")
        except CommandError as error:
            raise SchemaError(
                f"Postgres has a schema that this release does not know ({error}); upgrade mednet-graph"
            ) from error
        for function in connection.scalars(PUBLIC_TRIGGER_FUNCTIONS).all():
            connection.exec_driver_sql(f"REVOKE EXECUTE ON FUNCTION {function} FROM PUBLIC")
