"""Files, Stack Exchange dumps and other databases, into the site's tables in Postgres."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

import psycopg
from sqlalchemy import Engine

from ..errors import EtlError
from ..progress import Progress, silent
from .dumps import is_dump, opened_dump
from .folder import folder_sources
from .loading import load
from .options import DateOrder, ImportOptions
from .refusals import check_target
from .report import ImportReport
from .stackexchange import StackExchangeSite

__all__ = ["DateOrder", "ImportOptions", "ImportReport", "import_path"]

_DEFAULTS = ImportOptions()


def import_path(
    engine: Engine, path: Path, options: ImportOptions = _DEFAULTS, progress: Progress = silent
) -> ImportReport:
    """Import a folder of tables, one table's file, a Stack Exchange dump or a TOML mapping.

    All of it is written in one transaction or, after an `EtlError`, none. Rows that are already as given
    are not touched.
    """
    if not path.exists():
        raise EtlError(f"{path} does not exist; give a folder of tables, a .7z dump or a .toml mapping.")
    try:
        check_target(options.bad_rows)
        with _transaction(engine) as connection:
            return _importer_for(path)(connection, path, options, progress)
    except OSError as error:
        raise EtlError(f"Cannot read {error.filename or path} ({error.strerror}); check the path.") from error


def _importer_for(path: Path):  # noqa: ANN202
    return _import_dump if is_dump(path) else _import_folder


def _import_folder(
    connection: psycopg.Connection, path: Path, options: ImportOptions, progress: Progress
) -> ImportReport:
    skipped: list[str] = []
    report = load(connection, folder_sources(path, options, skipped), options, progress)
    report.notes += skipped
    return report


def _import_dump(
    connection: psycopg.Connection, path: Path, options: ImportOptions, progress: Progress
) -> ImportReport:
    with opened_dump(path) as dump:
        site = StackExchangeSite(dump)
        report = load(connection, site.sources(ImportOptions()), options, progress)
    report.notes += site.notes()
    return report


@contextmanager
def _transaction(engine: Engine) -> Iterator[psycopg.Connection]:
    """COPY needs the driver's own connection. Imports take turns, so that two cannot deadlock."""
    with engine.begin() as outer:
        outer.exec_driver_sql("SELECT pg_advisory_xact_lock(hashtext('mednet.import'))")
        outer.exec_driver_sql("SET LOCAL work_mem = '128MB'")
        try:
            yield cast(psycopg.Connection, outer.connection.driver_connection)
        except psycopg.Error as error:
            is_old = isinstance(error, psycopg.errors.UndefinedTable | psycopg.errors.InvalidSchemaName)
            remedy = "run `mednet migrate` first" if is_old else "mend that and run it again"
            cause = error.diag.message_primary or str(error).splitlines()[0]
            raise EtlError(
                f"Postgres stopped the import ({cause}). Nothing was imported; {remedy}."
            ) from error
