"""Homes for tests: small, quick servers, and commands that run on them."""

import gc
import io
import os
import shutil
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout

import pytest
from live_site import FORKS

from mednet.jobs import cli
from mednet.schema.migrate import migrate_postgres
from mednet.schema.tables import metadata

QUICK_START = (
    "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xverify:none -Xms768m -XX:+UseTransparentHugePages"
    " -XX:ReservedCodeCacheSize=512m -XX:MetaspaceSize=512m"  # or it keeps discarding compiled code
)
SMALL_SERVERS = {
    "MEDNET_NEO4J_HEAP_MB": "768",
    "MEDNET_NEO4J_PAGE_CACHE_MB": "128",
    "MEDNET_NEO4J_JAVA_OPTIONS": QUICK_START,
}
SERVER_FILES = {"postgres", "neo4j", "servers.json", "servers.lock"}
# Any DDL leaves new versions of some of these rows.
SCHEMA_VERSIONS = """
    WITH ours AS (SELECT oid, xmin
                  FROM pg_class WHERE relnamespace = to_regnamespace('mednet') AND relkind <> 'S')
    SELECT ARRAY(SELECT xmin::text FROM ours ORDER BY oid),
           ARRAY(SELECT xmin::text FROM pg_trigger WHERE tgrelid IN (SELECT oid FROM ours) ORDER BY oid)
"""
LOGS = ("changes", "edits")  # emptied last, since deletions are logged
DELETE_ROWS = "SET LOCAL session_replication_role = replica;" + "".join(
    f"DELETE FROM {table.fullname};"
    + (f"ALTER SEQUENCE {table.fullname}_id_seq RESTART;" if table.autoincrement_column is not None else "")
    for table in sorted(metadata.sorted_tables, key=lambda table: table.name in LOGS)
)
_pristine = {}


def run_in_process(*words, code=0, input=""):
    """Run `mednet` in this process, and check its exit status unless `code` is None."""
    words, out, err = [str(word) for word in words], io.StringIO(), io.StringIO()
    with pytest.MonkeyPatch.context() as patch, redirect_stdout(out), redirect_stderr(err):
        patch.setattr(sys, "stdin", io.StringIO(input))
        with pytest.raises(SystemExit) as exit:
            cli.run(words)
    result = subprocess.CompletedProcess(words, exit.value.code or 0, out.getvalue(), err.getvalue())
    assert code in (None, result.returncode), f"exit {result.returncode}\n{result.stdout}{result.stderr}"
    return result


def start_command(*words, output=subprocess.PIPE, **settings):
    """Start `mednet` as a process of its own, with further MEDNET_* settings and both streams to `output`."""
    extra = {f"MEDNET_{name.upper()}": str(value) for name, value in settings.items()}
    command = [sys.executable, "-m", "mednet.jobs", *map(str, words)]
    return subprocess.Popen(
        command, env=os.environ | extra, stdout=output, stderr=subprocess.STDOUT, text=True
    )


def fork(main, *words, output, errors=None, **variables):
    """Run a program's `main` in a process that has loaded torch already. Its streams go to files."""
    paths = output, errors or output
    for path in paths:
        path.write_text("")
    process = FORKS.Process(target=_run_forked, args=(main, words, paths, os.environ | variables))
    process.start()
    return process


def _run_forked(main, words, paths, environment):
    gc.freeze()
    os.environ.clear()
    os.environ.update(environment)
    for stream, path in enumerate(paths, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND), stream)
    sys.argv[1:] = map(str, words)
    main()


def empty(site):
    _empty_postgres(site)
    while site.graph.write("MATCH (n) WITH n LIMIT 2000 DETACH DELETE n RETURN count(*) AS n")[0]["n"]:
        pass
    for path in site.home.iterdir():
        if path.name not in SERVER_FILES:
            shutil.rmtree(path) if path.is_dir() else path.unlink()


def _empty_postgres(site):
    """Deletes the rows; makes the schema anew only if it is not as it was made."""
    with site.connect() as connection:
        if connection.execute(SCHEMA_VERSIONS).fetchone() == _pristine.get(site.home):
            connection.execute(DELETE_ROWS)
            return
        connection.execute("DROP SCHEMA IF EXISTS mednet CASCADE")
    migrate_postgres(site.engine, site.graph.read)
    with site.connect() as connection:
        _pristine[site.home] = connection.execute(SCHEMA_VERSIONS).fetchone()
