"""What an administrator can do with an account, over HTTP or by a command. Each goes into the audit log."""

from contextlib import ExitStack
from dataclasses import replace
from tempfile import TemporaryFile
from typing import IO

from sqlalchemy import Connection, text

from ...etl.doctor_copy import copy_as_json, read_results
from ...etl.erase import delete_doctor_nodes, erase_from_tables
from ...etl.merge import lock_doctors, merge_rows, unlist_anonymous
from ...etl.personal import TablesBusy, has_rows, in_turn, is_erased, merged_into
from ...store.edits import record
from ...store.failures import explain
from ...store.site import Site
from ..errors import NotFound, Refused
from ..online.writes import TAKE_TURNS

# An erasure waits for the export, and so finds its row in the log.
HOLD = text("SELECT FROM mednet.doctors WHERE id = :id FOR KEY SHARE")


def export_doctor(site: Site, doctor_id: str) -> IO[bytes]:
    """JSON, in a file with no name, which the caller closes. So a slow reader keeps no transaction open."""
    engine = site.engine.execution_options(isolation_level="REPEATABLE READ")
    with ExitStack() as on_failure:
        file = on_failure.enter_context(TemporaryFile())
        with engine.begin() as connection:
            connection.execute(HOLD, {"id": doctor_id})
            if not has_rows(connection, doctor_id):
                raise NotFound("id", _why_absent(connection, doctor_id))
            results = read_results(replace(site.graph, retry_seconds=0), doctor_id)
            file.writelines(piece.encode() for piece in copy_as_json(connection, doctor_id, results))
            record(connection, "export doctor", doctor_id=doctor_id)
        file.seek(0)
        on_failure.pop_all()
    return file


def prepare_merge(site: Site, doctor_id: str, into: str) -> None:
    """A merge needs no Neo4j. Without this step, the sync still takes care that no list names an author."""
    try:
        with site.engine.begin() as connection:
            unlist_anonymous(connection, replace(site.graph, retry_seconds=0), doctor_id, into)
    except Exception as error:
        if explain(error) is None:
            raise


def merge_doctors(site: Site, doctor_id: str, into: str, attempts: int) -> None:
    """All or nothing. The log has only the kept id, since an erasure could not find the other."""
    if doctor_id == into:
        raise Refused("into", "an account cannot be merged into itself")
    with site.engine.begin() as connection:

        def merge() -> None:
            # Or an app's event could pass its check before the merge, and be dropped after it.
            connection.execute(TAKE_TURNS, {"doctors": [doctor_id, into]})
            found = lock_doctors(connection, doctor_id, into)
            if doctor_id not in found:
                raise NotFound("id", _why_absent(connection, doctor_id))
            if into not in found:
                raise Refused("into", _why_absent(connection, into))
            record(connection, "merge", doctor_id=into)
            merge_rows(connection, doctor_id, into)

        if not in_turn(connection, merge, attempts):
            raise TablesBusy(
                "a long transaction is writing the site's tables, so nothing was merged; try again after it"
            )


def require_erasable(site: Site, doctor_id: str, whom: str = "such doctor") -> None:
    """A mistyped id would be kept out for good, and a merged one has left its data under another."""
    with site.engine.connect() as connection:
        if is_erased(connection, doctor_id) or has_rows(connection, doctor_id):
            return
        if merged_into(connection, doctor_id) or not _is_in_graph(site, doctor_id):
            raise NotFound("id", _why_absent(connection, doctor_id, whom))


def erase_rows(site: Site, doctor_id: str, attempts: int | None = None) -> None:
    erase_from_tables(site.engine, doctor_id, attempts, lambda connection: record(connection, "erase"))


def delete_stored_lists(site: Site, doctor_id: str) -> None:
    """A server without a model would go on giving them until the next sync."""
    delete_doctor_nodes(site.engine, replace(site.graph, retry_seconds=0), [doctor_id])


def _is_in_graph(site: Site, doctor_id: str) -> bool:
    graph = replace(site.graph, retry_seconds=0)
    return bool(graph.read("MATCH (d:Doctor {id: $id}) RETURN 1", id=doctor_id))


def _why_absent(connection: Connection, doctor_id: str, whom: str = "such doctor") -> str:
    if kept := merged_into(connection, doctor_id):
        return f"this account was merged into {kept!r}; use that id"
    if is_erased(connection, doctor_id):
        return "this doctor was erased, and cannot come back"
    return f"there is no {whom}; give the id exactly as it is in mednet.doctors"
