"""One pair of real servers for each process of the session, emptied before each test that uses it.

With MEDNET_TEST_HOME set, the servers of a home in that folder are used (and emptied!) and left running.
"""

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from mednet.store.servers import neo4j, start_servers, stop_servers
from mednet.store.settings import Settings
from mednet.store.site import Site
from support.homes import SMALL_SERVERS, empty, run_in_process

hypothesis_settings.register_profile(
    "repeatable", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
hypothesis_settings.load_profile("repeatable")


@pytest.fixture(scope="session", autouse=True)
def own_settings(tmp_path_factory):
    """Keep the developer's settings, `.env` and home, and so their databases, out of every test."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.upper().startswith("MEDNET_")]:
            if not name.startswith("MEDNET_TEST_"):
                patch.delenv(name)
            elif os.environ[name] and name in ("MEDNET_TEST_HOME", "MEDNET_TEST_DATA"):
                patch.setenv(name, str(Path(os.environ[name]).resolve()))
        for name, value in {**SMALL_SERVERS, "MEDNET_HOME": str(tmp_path_factory.mktemp("unused"))}.items():
            patch.setenv(name, value)
        patch.chdir(tmp_path_factory.mktemp("cwd"))
        # Each test empties the graph, after which Neo4j would plan every query again.
        patch.setitem(neo4j.OPTIONS, "dbms.cypher.min_replan_interval", "1h")
        yield


@pytest.fixture(scope="session")
def servers_home(tmp_path_factory, worker_id):
    kept = os.environ.get("MEDNET_TEST_HOME")
    with Site(Settings(home=Path(kept, worker_id) if kept else tmp_path_factory.mktemp("home"))) as site:
        try:
            start_servers(site)
            site.graph.migrate()
            yield site.home
        finally:
            if not kept:
                stop_servers(site)


@pytest.fixture
def site(servers_home, monkeypatch):
    monkeypatch.setenv("MEDNET_HOME", str(servers_home))
    with Site(Settings()) as site:
        empty(site)
        yield site


@pytest.fixture
def mednet(site):
    """`mednet("sync", code=0)` runs the command on `site`; set further settings with `monkeypatch.setenv`."""
    return run_in_process
