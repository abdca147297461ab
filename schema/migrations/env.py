"""Alembic runs this file; `migrate_postgres` hands it an open connection."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table_schema="mednet")
context.run_migrations()
