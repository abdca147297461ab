"""A home acts on its own servers and no others, however it came to be where it is."""

import shutil
import subprocess
from pathlib import Path

import pytest

from mednet.store.access import read_access
from mednet.store.errors import SiteError
from mednet.store.servers import start_servers, stop_servers
from mednet.store.servers.control import local_servers
from support.rows import insert, sql
from support.waiting import wait_for


@pytest.fixture
def copy(site, tmp_path, monkeypatch):
    """All of a running home that leads to its servers."""
    shutil.copy(site.home / "servers.json", tmp_path)
    monkeypatch.setenv("MEDNET_HOME", str(tmp_path))
    return tmp_path


@pytest.mark.parametrize("command", ["erase d5 --yes", "status", "migrate", "env --json", "recommend d5"])
def test_a_copy_leaves_the_originals_servers_alone(site, mednet, copy, command):
    insert(site, "doctors", [{"id": "d5"}])

    said = mednet(*command.split(), code=1)

    assert f"No server runs from {copy}; run `mednet up`" in said.stdout + said.stderr
    assert mednet("down").stdout == f"No server runs from {copy}.\n"
    assert sql(site, "SELECT id FROM mednet.doctors") == [("d5",)]


def test_a_copy_with_a_postgres_url_leaves_the_originals_neo4j_alone(site, mednet, copy, monkeypatch):
    monkeypatch.setenv("MEDNET_POSTGRES_URL", site.postgres_url)
    assert "No server runs from" in mednet("browser", "--save", copy / "kit", code=1).stderr


def test_a_link_to_a_home_is_that_home(site, mednet, tmp_path, monkeypatch):
    settings = mednet("env").stdout
    (tmp_path / "link").symlink_to(site.home)
    monkeypatch.setenv("MEDNET_HOME", str(tmp_path / "link"))

    assert mednet("env").stdout == settings


def test_a_disks_snapshot_has_the_same_inode_but_is_another_home(site, copy, home_at):
    (copy / "neo4j").mkdir()
    server = local_servers(home_at(copy, "Neo4j"))["neo4j"]
    tag = f"mednet-neo4j-{server.access.id}-{copy.stat().st_ino}"  # as every release has written it

    for folder, is_ours in [(copy / "neo4j", True), ("/proc", False)]:
        with subprocess.Popen(["cat", "-", f"server={tag}"], stdin=subprocess.PIPE, cwd=folder) as process:
            wait_for(lambda: tag in Path(f"/proc/{process.pid}/cmdline").read_text())
            assert bool(server.process()) == is_ours


def test_a_home_and_its_copy_trade_ports_and_keep_apart(second, home_at, tmp_path):
    start_servers(second)
    sql(second, "CREATE TABLE whose AS SELECT 'original' AS name")
    stop_servers(second)
    assert second.postgres_url  # a stopped home still tells its address
    stale = read_access(second.home)
    copy = home_at(shutil.copytree(second.home, tmp_path / "copy"))
    start_servers(copy)
    sql(copy, "UPDATE whose SET name = 'copy'")

    with pytest.raises(SiteError, match="No server runs from"):
        second.connect()
    start_servers(second)
    stale.save(second.home)
    with pytest.raises(SiteError, match=f"port {stale.postgres_port}"):
        second.connect()
    start_servers(second)

    assert sql(second, "SELECT name FROM whose") == [("original",)]
    moved = home_at(copy.home.rename(tmp_path / "moved"))
    assert sql(moved, "SELECT name FROM whose") == [("copy",)]


@pytest.mark.parametrize("name", ["Postgres", "Neo4j"])
def test_no_second_server_starts_on_files_that_are_in_use(site, copy, home_at, name):
    (copy / name.lower()).symlink_to(site.home / name.lower())

    with pytest.raises(SiteError, match=rf"Another {name} \(pid \d+\) uses"):
        start_servers(home_at(copy, name))
    assert sql(site, "SELECT 1") == [(1,)]
