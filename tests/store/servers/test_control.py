"""A second home with a Postgres of its own. Neo4j's kill and restart are in test_faults."""

import json
import socket
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from signal import SIGKILL
from urllib.request import urlopen

import psutil

from mednet.store.access import read_access
from mednet.store.servers import browser_url, start_servers, stop_servers
from mednet.store.servers.control import local_servers
from mednet.store.servers.process import end
from mednet.store.site import Site
from support.rows import sql


def postgres(site):
    return local_servers(site)["postgres"].process()


def test_two_starts_at_once_give_one_server_and_stopping_it_spares_other_homes(site, second):
    with ThreadPoolExecutor() as pool:
        list(pool.map(start_servers, [second, Site(second.settings)]))
    first = postgres(second)
    start_servers(second)

    assert postgres(second) == first != postgres(site)
    assert stop_servers(second) == ["Postgres"] and stop_servers(second) == []
    assert sql(site, "SELECT 1") == [(1,)]


def test_after_a_reboot_the_pid_and_the_port_may_be_anothers(second):
    start_servers(second)
    sql(second, "CREATE TABLE kept AS SELECT 7 AS number")
    end(postgres(second), SIGKILL)
    pid_file, port = second.home / "postgres/data/postmaster.pid", read_access(second.home).postgres_port

    with (
        subprocess.Popen(["cat"], stdin=subprocess.PIPE, user=pid_file.stat().st_uid) as bystander,
        socket.create_server(("127.0.0.1", port)),
    ):
        pid_file.write_text(f"{bystander.pid}\n" + pid_file.read_text().partition("\n")[2])
        assert stop_servers(second) == []
        start_servers(second)
        assert bystander.poll() is None

    assert read_access(second.home).postgres_port != port
    assert sql(second, "SELECT number FROM kept") == [(7,)]


def test_with_urls_nothing_is_started_or_stopped(site, mednet, monkeypatch, tmp_path):
    settings = json.loads(mednet("env", "--json").stdout) | {"MEDNET_HOME": str(tmp_path)}
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    sql(site, "DROP SCHEMA mednet CASCADE")

    mednet("up")
    mednet("down")

    assert list(tmp_path.iterdir()) == []
    assert sql(site, "SELECT count(*) FROM mednet.doctors") == [(0,)]


def test_passwords_are_shown_only_when_asked_for(site, mednet):
    access = read_access(site.home)
    commands = [word for server in local_servers(site).values() for word in server.process().cmdline()]
    public = mednet("up").stdout + mednet("env").stdout + " ".join(commands)

    for password in (access.postgres_password, access.neo4j_password):
        assert password not in public and password in mednet("env", "--json").stdout
    assert stat.S_IMODE((site.home / "servers.json").stat().st_mode) == 0o600


def test_neo4j_serves_its_browser_and_listens_on_loopback_only(site):
    sockets = local_servers(site)["neo4j"].process().net_connections()
    addresses = {found.laddr.ip for found in sockets if found.status == psutil.CONN_LISTEN}

    assert {address.removeprefix("::ffff:") for address in addresses} == {"127.0.0.1"}
    assert sql(site, "SHOW listen_addresses") == [("127.0.0.1",)]
    with urlopen(browser_url(site)) as page:
        assert b"Neo4j Browser" in page.read()
