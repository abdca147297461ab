"""A small generated site that keeps changing, for the fault and disk benchmarks."""

import gc
import io
import multiprocessing
import os
import random
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from multiprocessing.connection import Connection
from pathlib import Path

from mednet.etl.importers import import_path
from mednet.etl.rules import IS_DEACTIVATED_SQL
from mednet.etl.synthetic import generate
from mednet.jobs import cli
from mednet.store.servers import start_servers, stop_servers
from mednet.store.settings import Settings
from mednet.store.site import Site

# With no tolerance, every refresh rewrites every list whose scores have moved: the worst case.
ENVIRONMENT = {"MEDNET_PUBLISH_TOLERANCE": "0", "MEDNET_LOG_LEVEL": "warning"}
FORKS = multiprocessing.get_context("forkserver")
PRELOADED = [
    "mednet.jobs.pipeline.refresh",
    "mednet.jobs.pipeline.follow",
    "mednet.gnn.models.hybrid.model",
    "mednet.gnn.baselines.neighbours",
    "mednet.schema.migrate",
    # Older Pythons preload without our path, and so miss this module and what it imports.
    "mednet.etl.importers",
    "mednet.etl.synthetic",
    "mednet.jobs.cli",
]
FORKS.set_forkserver_preload(["live_site", *PRELOADED])
VISITOR = "visitor-"

VISIT = """
    WITH visitor AS (INSERT INTO mednet.doctors (id) VALUES (%(doctor)s) RETURNING id)
    INSERT INTO mednet.activity (doctor_id, question_id, kind, occurred_at)
    SELECT visitor.id, question.id, kind, (SELECT max(occurred_at) + interval '1 hour' FROM mednet.activity)
    FROM visitor, unnest(ARRAY['view', 'answer']) AS kind,
         (SELECT id FROM mednet.questions WHERE status = 'published'
          ORDER BY md5(id || %(doctor)s) LIMIT 30) AS question
"""
LISTS = """
    MATCH (doctor:Doctor)-[entry:RECOMMENDED]->()
    RETURN doctor.id, entry.task, collect(entry.rank), collect(entry.release)
"""
TRANSACTIONS = "SHOW TRANSACTIONS YIELD transactionId RETURN collect(transactionId)"
SERVED = f"SELECT id FROM mednet.doctors WHERE NOT {IS_DEACTIVATED_SQL} AND id NOT LIKE %s"

ListKey = tuple[str, str]  # doctor and task


@contextmanager
def temporary_site() -> Iterator[Site]:
    """New local servers. Commands run from here on use them, whatever the caller's settings say."""
    with tempfile.TemporaryDirectory() as home:
        os.chdir(home)  # away from any .env
        for name in ("MEDNET_POSTGRES_URL", "MEDNET_NEO4J_URL"):
            os.environ.pop(name, None)
        os.environ.update(ENVIRONMENT, MEDNET_HOME=home)
        with Site(Settings()) as site:  # pyright: ignore[reportCallIssue]
            try:
                start_servers(site)
                site.migrate()
                yield site
            finally:
                stop_servers(site)


def fill(site: Site, scale: float, seed: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        generate(Path(folder), scale, seed)
        import_path(site.engine, Path(folder))


def change(site: Site, draws: random.Random) -> None:
    """A newcomer reads and answers. That moves everyone's scores, and nobody else's eligible questions."""
    with site.connect() as connection:
        connection.execute(VISIT, {"doctor": f"{VISITOR}{draws.getrandbits(48):x}"})


class Command:
    """A `mednet` command in a process of its own, forked from one that has loaded torch already."""

    def __init__(self, *words: str, **variables: str) -> None:
        self._output, writer = FORKS.Pipe(duplex=False)
        self.process = FORKS.Process(target=_run, args=(words, os.environ | variables, writer), daemon=True)
        self.process.start()
        writer.close()

    def finish(self) -> str:
        """Wait for its end, and give what it wrote to standard error."""
        with self._output, open(self._output.fileno(), closefd=False) as output:
            said = output.read()
        self.process.join()
        return said.strip()


def _run(words: tuple[str, ...], environment: dict[str, str], errors: Connection) -> None:
    gc.freeze()  # or a full collection would walk through, and so copy, all that was preloaded
    os.environ.clear()
    os.environ.update(environment)
    os.dup2(errors.fileno(), 2)
    errors.close()
    with redirect_stdout(io.StringIO()):
        cli.run(words)


def succeeds(*words: str) -> bool:
    command = Command(*words)
    said = command.finish()
    if command.process.exitcode:
        print(f"mednet {words[0]}: {said}", file=sys.stderr)
    return command.process.exitcode == 0


def is_whole(ranks: list[int], releases: list[int], size: int) -> bool:
    return sorted(ranks) == list(range(1, size + 1)) and len(set(releases)) == 1


def list_sizes(site: Site) -> dict[ListKey, int]:
    """For both tasks of each generated doctor, the size of the stored list: 0 if missing or not whole."""
    _await_transactions(site)
    whole = {
        (doctor, task): len(ranks)
        for doctor, task, ranks, releases in site.graph.read(LISTS)
        if is_whole(ranks, releases, len(ranks))
    }
    with site.connect() as connection:
        doctors = [doctor for (doctor,) in connection.execute(SERVED, [f"{VISITOR}%"])]
    return {(doctor, task): whole.get((doctor, task), 0) for doctor in doctors for task in ("view", "answer")}


def _await_transactions(site: Site) -> None:
    """Neo4j finishes the commit of a job that was just killed, and a scan that meets it sees half of it."""
    waiting = set(site.graph.read(TRANSACTIONS)[0][0])
    while waiting := waiting.intersection(site.graph.read(TRANSACTIONS)[0][0]):
        time.sleep(0.02)
