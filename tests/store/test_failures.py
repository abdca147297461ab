"""Each failure that a user can cause, met through a command, is one line with no password in it."""

import socket
from pathlib import Path

import neo4j
import pytest
import torch
from neo4j import exceptions

from mednet.gnn.baselines.popularity import Popularity
from mednet.gnn.baselines.tuned import ProductScorer
from mednet.gnn.devices import GPU_IS_FULL
from mednet.store.failures import explain
from support.rows import sql
from support.sites import load_tiny

SECRET = "hunter2-hunter2"


@pytest.fixture
def dead_port():
    """Ours, so that nothing else can answer on it, and not listening."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@pytest.fixture
def failure(mednet, monkeypatch):
    def failure(command, **settings):
        for name, value in settings.items():
            monkeypatch.setenv(f"MEDNET_{name.upper()}", value)
        result = mednet(command, code=1)
        [line] = result.stderr.splitlines()
        assert SECRET not in line + result.stdout
        return line

    return failure


def test_postgres_is_down(failure, dead_port):
    line = failure("migrate", postgres_url=f"postgresql://me:{SECRET}@127.0.0.1:{dead_port}/site")
    assert "Postgres is not available" in line and str(dead_port) in line and "mednet up" in line


def test_neo4j_is_down(failure, dead_port):
    line = failure("migrate", neo4j_url=f"bolt://127.0.0.1:{dead_port}", neo4j_password=SECRET)
    assert "Neo4j is not available" in line and "mednet up" in line


def test_a_wrong_postgres_password(failure, site):
    url = f"postgresql://mednet:{SECRET}@{site.postgres_url.partition('@')[2]}"
    assert "refused the user or password; check MEDNET_POSTGRES_URL" in failure("migrate", postgres_url=url)


def test_a_wrong_neo4j_password(failure, site):
    assert "MEDNET_NEO4J_PASSWORD" in failure(
        "migrate", neo4j_url=site.neo4j_login.url, neo4j_password=SECRET
    )


def test_an_unknown_neo4j_database(failure, site):
    url, _, password, _ = site.neo4j_login
    line = failure("migrate", neo4j_url=url, neo4j_password=password, neo4j_database="other")
    assert "MEDNET_NEO4J_DATABASE" in line


def test_a_neo4j_transaction_that_times_out(site):
    endless = neo4j.Query(
        "UNWIND range(1, 2000000000) AS n WITH n WHERE n < 0 RETURN count(n)", timeout=0.001
    )
    with site.graph.driver.session() as session, pytest.raises(exceptions.ClientError) as raised:
        session.run(endless).consume()
    assert "raise db.transaction.timeout" in explain(raised.value)


def test_a_graph_that_breaks_a_constraint_before_it_is_made(failure, site):
    site.graph.write("DROP CONSTRAINT release_id")
    site.graph.write("CREATE (:Release {id: 1}), (:Release {id: 1})")
    try:
        assert "delete the nodes" in failure("migrate")
    finally:
        site.graph.write("MATCH (r:Release) DELETE r")
        site.graph.migrate()


@pytest.mark.parametrize(
    ("code", "remedy"),
    [
        ("ClientError.Security.Forbidden", "MEDNET_NEO4J_USER must name a user who"),
        ("ClientError.Security.CredentialsExpired", "set a new one"),
        ("ClientError.Security.AuthenticationRateLimit", "MEDNET_NEO4J_PASSWORD"),
        ("ClientError.Security.AuthorizationExpired", "run the command again"),
        ("TransientError.Security.AuthProviderTimeout", "run the command again"),
        ("ClientError.Cluster.NotALeader", "neo4j://"),
        ("ClientError.General.ForbiddenOnReadOnlyDatabase", "make it writable"),
        ("ClientError.Transaction.TransactionTimedOut", "raise db.transaction.timeout"),
        ("ClientError.Transaction.LockAcquisitionTimeout", "run the command again"),
        ("ClientError.Transaction.Terminated", "run the command again"),
        ("TransientError.Transaction.DeadlockDetected", "run the command again"),
        ("TransientError.General.MemoryPoolOutOfMemoryError", "more heap"),
        ("TransientError.General.DatabaseUnavailable", "debug.log"),
        ("ClientError.Schema.ConstraintValidationFailed", "drop the constraint"),
        ("ClientError.Statement.SyntaxError", "report"),
    ],
)
def test_what_a_cluster_or_a_server_with_roles_may_answer(code, remedy):
    """The driver makes these errors as it does from a server's reply; Community cannot give most of them."""
    line = explain(exceptions.Neo4jError._hydrate_neo4j(code=f"Neo.{code}", message="Said.\nAt length"))
    assert remedy in line and "mednet up" not in line and "At length" not in line


def test_every_error_of_the_neo4j_driver_is_one_line():
    bases = (exceptions.Neo4jError, exceptions.DriverError)
    kinds = [kind for kind in vars(exceptions).values() if isinstance(kind, type) and issubclass(kind, bases)]
    lines = {kind.__name__: explain(kind("Said.", "More")) for kind in kinds}
    assert len(lines) > 20 and [name for name, line in lines.items() if not line or "\n" in line] == []
    assert "neo4j://" in lines["WriteServiceUnavailable"]


@pytest.mark.parametrize(
    "url",
    [
        f"postgres//me:{SECRET}@db/site",
        f"postgresql://me:{SECRET}%zz@db/site",
        f"postgresql://me:a@{SECRET}@db/site",
        f"postgresql://me:{SECRET}/a@db/site",
    ],
)
def test_a_postgres_url_that_cannot_be_read(failure, url):
    assert "MEDNET_POSTGRES_URL cannot be read" in failure("migrate", postgres_url=url)


def test_a_database_that_was_never_migrated(failure, site):
    sql(site, "DROP SCHEMA mednet CASCADE")
    assert "run `mednet migrate`" in failure("sync")


def test_a_home_that_is_a_file(failure, tmp_path):
    (tmp_path / "file").touch()
    assert f"Cannot use {tmp_path / 'file'}" in failure("up", home=str(tmp_path / "file"))


def test_a_full_disk():
    with pytest.raises(OSError) as raised:
        Path("/dev/full").write_text("snapshot")
    assert explain(raised.value).startswith("The disk is full")


def test_a_full_gpu_is_one_line_and_the_runs_failure_in_every_job(site, mednet, monkeypatch, tmp_path):
    def fail(*_):
        raise torch.OutOfMemoryError(
            "CUDA out of memory. Tried to allocate 2.00 GiB.\nSee the documentation."
        )

    monkeypatch.setenv("MEDNET_MODEL", "popularity")
    load_tiny(site)
    for _ in range(2):  # the first release is for the rollback
        mednet("refresh", "--force")
    sql(site, "UPDATE mednet.doctors SET specialty = 'Changed'")  # work for the update

    for words, owner, stage in (
        (["update"], Popularity, "bind"),
        (["update"], ProductScorer, "score"),
        (["refresh"], Popularity, "fit"),
        (["refresh", "--force"], ProductScorer, "score"),
        (["rollback"], ProductScorer, "score"),
        (["atlas", tmp_path / "a.html", "--embeddings", "--write"], Popularity, "bind"),
    ):
        with monkeypatch.context() as patch:
            patch.setattr(owner, stage, fail)
            said = mednet(*words, code=1).stderr
        assert said.splitlines()[-1].endswith(GPU_IS_FULL) and "allocate" not in said, words
        last = sql(site, "SELECT job, outcome, message FROM mednet.runs ORDER BY id DESC LIMIT 1")
        assert last == [(words[0], "failed", GPU_IS_FULL)]


def test_a_bug_is_not_explained_away():
    assert explain(KeyError("rank")) is None
