"""Each failure that a user can cause, met through a command, is one line with no password in it."""

import socket
from pathlib import Path

import pytest

from mednet.store.failures import explain
from support.rows import sql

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


def test_a_bug_is_not_explained_away():
    assert explain(KeyError("rank")) is None
