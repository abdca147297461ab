"""`up` names the cause, the log and the remedy of a database that cannot start, and says why it waits."""

import logging
import shutil

import pytest

from mednet.store.access import read_access
from mednet.store.errors import SiteError
from mednet.store.servers import process, start_servers, stop_servers
from mednet.store.servers.control import local_servers
from support.rows import sql

DAMAGE = b"damaged" * 2048


def failure(home):
    with pytest.raises(SiteError) as raised:
        start_servers(home)
    return str(raised.value)


def test_a_damaged_neo4j_in_a_home_that_is_then_moved(site, home_at, tmp_path):
    home = home_at(tmp_path / "home", "Neo4j")
    store = home.home / "neo4j/data/databases/neo4j/neostore"
    store.parent.mkdir(parents=True)
    store.write_bytes(DAMAGE)
    for kept in ("dbms", "databases/system", "transactions/system"):  # spares most of a first start
        shutil.copytree(site.home / "neo4j/data" / kept, home.home / "neo4j/data" / kept)
    read_access(site.home).save(home.home)

    line = failure(home)

    assert "Neo4j did not start (" in line and "store" in line
    assert f"{home.home}/neo4j/logs/debug.log" in line and "`mednet refresh`" in line

    assert not local_servers(home)["neo4j"].is_misplaced()
    moved = home_at(home.home.rename(tmp_path / "moved"), "Neo4j")
    assert local_servers(moved)["neo4j"].is_misplaced()
    assert "Another Neo4j" in failure(home)  # it would write into a new home at its old path


def test_a_damaged_postgres(second):
    start_servers(second)
    data = second.home / "postgres/data"
    [(database,)] = sql(second, "SELECT oid FROM pg_database WHERE datname = 'postgres'")
    stop_servers(second)

    shutil.rmtree(data / f"base/{database}")  # the process lives
    line = failure(second)
    assert 'database "postgres" does not exist' in line and f"{data}/log/" in line and "restore" in line

    stop_servers(second)
    for segment in data.glob("pg_wal/0*"):  # it ends, after its log has moved
        segment.unlink()
    line = failure(second)
    assert "valid checkpoint record" in line and f"{data}/log/" in line

    data.rename(data.with_name("set aside"))
    start_servers(second)
    assert (data.with_name("set aside") / "PG_VERSION").exists()


def test_a_long_wait_says_what_it_is_for(second, monkeypatch, caplog):
    start_servers(second)
    stop_servers(second)
    data = second.home / "postgres/data"
    (data / "standby.signal").touch()  # a recovery that never ends
    with (data / "postgresql.auto.conf").open("a") as options:
        options.write("hot_standby = off\n")
    monkeypatch.setattr(process, "REPORT_SECONDS", 0)
    monkeypatch.setattr(process, "START_SECONDS", 1)

    with caplog.at_level(logging.INFO, "mednet"):
        assert "Postgres does not answer" in failure(second)

    assert "Still waiting for Postgres" in caplog.text


def test_a_password_that_was_mended_by_hand_may_hold_any_character(second):
    start_servers(second)
    access = read_access(second.home)
    access.postgres_password = "a/b@c d%zz#?"
    sql(second, f"ALTER ROLE mednet PASSWORD '{access.postgres_password}'")
    access.save(second.home)

    with second.connect() as connection:
        assert connection.execute("SELECT 1").fetchone() == (1,)
