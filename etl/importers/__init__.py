"""Files, papers, Stack Exchange dumps and other databases, into the site's tables in Postgres."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

import psycopg
from sqlalchemy import Connection, Engine, text

from ...gnn.data.progress import Progress, silent
from ..errors import EtlError
from ..times import DateOrder
from .dumps import is_dump, opened_dump
from .folder import folder_sources, has_tables, no_table_error
from .literature import join_authors, paper_files, write_papers
from .loading import load
from .mapping import MappedSite
from .options import ImportOptions
from .refusals import check_target
from .report import ImportReport
from .stackexchange import StackExchangeSite

__all__ = ["DateOrder", "ImportOptions", "ImportReport", "import_path"]

TAKE_TURN = "SELECT pg_advisory_xact_lock(hashtext('mednet.import'))"
IS_NEW_SITE = text("SELECT NOT EXISTS (TABLE mednet.questions) AND NOT EXISTS (TABLE mednet.releases)")
END_HISTORY = text("""
    INSERT INTO mednet.outbox (history_until) VALUES (coalesce(CAST(:moment AS timestamptz), now()))
    ON CONFLICT ((true)) DO UPDATE SET history_until = excluded.history_until""")
_DEFAULTS = ImportOptions()


def import_path(
    engine: Engine, path: Path, options: ImportOptions = _DEFAULTS, progress: Progress = silent
) -> ImportReport:
    """Import a folder of tables and papers, one such file, a Stack Exchange dump or a TOML mapping.

    All of it is written in one transaction or, after an `EtlError`, none. Rows that are already as given
    are not touched.
    """
    if not path.exists():
        raise EtlError(f"{path} does not exist; give a folder of tables, a .7z dump or a .toml mapping.")
    check_target(options.bad_rows)
    with _transaction(engine) as connection:
        if path.suffix.lower() == ".toml":
            return _import_mapping(connection, path, options, progress)
        if is_dump(path) and not has_tables(path):
            return _import_dump(connection, path, options, progress)
        return _import_folder(connection, path, options, progress)


def _import_mapping(
    connection: psycopg.Connection, path: Path, options: ImportOptions, progress: Progress
) -> ImportReport:
    with MappedSite(connection, path, options) as site:
        return load(connection, site.sources(), options, progress)


def _import_folder(
    connection: psycopg.Connection, path: Path, options: ImportOptions, progress: Progress
) -> ImportReport:
    skipped: list[str] = []
    papers, taken = paper_files(path, skipped)
    advice = " ".join(skipped[:1])
    sources = folder_sources(path, options, skipped, taken)
    if not sources and not papers:
        raise no_table_error(path, advice)
    report = write_papers(connection, papers, progress) if papers else ImportReport()
    load(connection, sources, options, progress, report)
    if papers:
        join_authors(connection, report)
    report.notes += skipped
    return report


def _import_dump(
    connection: psycopg.Connection, path: Path, options: ImportOptions, progress: Progress
) -> ImportReport:
    with opened_dump(path) as dump:
        site = StackExchangeSite(dump)
        report = load(connection, site.sources(ImportOptions()), options, progress)
    # An earlier dump may have brought them, and search would go on quoting them.
    connection.execute("DELETE FROM mednet.answers WHERE id = ANY (%s::text[])", [site.deleted_answers])
    report.notes += site.notes()
    return report


@contextmanager
def _transaction(engine: Engine) -> Iterator[psycopg.Connection]:
    """COPY needs the driver's own connection. Imports take turns, so that two cannot deadlock."""
    with engine.begin() as outer:
        outer.exec_driver_sql(TAKE_TURN)
        outer.exec_driver_sql("SET LOCAL work_mem = '128MB'; SET LOCAL jit = off")
        try:
            with _silent_if_first(outer):
                yield cast(psycopg.Connection, outer.connection.driver_connection)
        except psycopg.IntegrityError as error:
            raise EtlError(
                f"Postgres refused a row ({error.diag.message_primary}). Nothing was imported; "
                "if the site deleted rows meanwhile, run the import again."
            ) from error


@contextmanager
def _silent_if_first(connection: Connection) -> Iterator[None]:
    """All that a site's first import brings is history, however it is dated, and notifies nobody."""
    if is_first := connection.scalar(IS_NEW_SITE):
        connection.execute(END_HISTORY, {"moment": "infinity"})
    yield
    if is_first:
        connection.execute(END_HISTORY, {"moment": None})
