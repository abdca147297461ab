"""One pair of real servers for each process that needs them, emptied before each test that uses it.

With MEDNET_TEST_HOME set, the servers of a home in that folder are used (and emptied!) and left running.
"""

import atexit
import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings
from psycopg.sql import SQL
from sqlalchemy import make_url

from mednet.gnn.baselines import tuned
from mednet.store.monitoring import look
from mednet.store.servers import neo4j, postgres, start_servers, stop_servers
from mednet.store.settings import Settings
from mednet.store.site import Site
from support.homes import SMALL_SERVERS, empty, run_in_process

hypothesis_settings.register_profile(
    "repeatable", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
hypothesis_settings.load_profile("repeatable")
gc.set_threshold(100_000)  # with torch loaded, each full collection takes half a second

QUICK_NEO4J = {
    # Planning a query takes far longer than running it here, so each is planned once: not again after
    # a test has emptied the graph, nor for each size of list that it is given.
    "dbms.cypher.min_replan_interval": "1h",
    "internal.cypher.use_parameter_size": "false",
    "internal.dbms.bolt.netty_server_shutdown_quiet_period": "0",
}
PUBLISHING = ("tests/analysis/", "tests/docs/", "tests/jobs/pipeline/", "tests/released/", "tests/web/")
# These go to the other group, so that the two take about as long.
LENT = (
    "tests/web/console/",
    "tests/web/test_writes.py",
    *(
        f"tests/jobs/pipeline/test_{name}.py"
        for name in ("experiments", "gate", "releases", "resume", "steering", "update")
    ),
)
NICENESS = 10
SLOW_FILES = ("test_cluster", "test_commands", "test_every_model", "test_messages", "test_page")


@pytest.hookimpl(tryfirst=True)  # before xdist reads the groups
def pytest_collection_modifyitems(items):
    """Shares the tests out so that each of the two Neo4j servers plans as few queries as it can.

    A restart forgets every plan, so a test that needs one runs `first` or `last`. A file that needs no
    server stays together, for the sake of the models that its tests share.
    """
    for item in items:
        item.add_marker(pytest.mark.xdist_group(_group(item)))
    items.sort(key=_turn)


def pytest_collection_finish():
    """Jobs ask for full collections, which then need not walk through all that has been imported."""
    gc.freeze()
    atexit.register(gc.unfreeze)  # or libraries report what is frozen as leaked


@pytest.fixture(scope="module", autouse=True)
def frozen_heap():
    """The same goes for what the files before this one imported late, or cached."""
    gc.collect()
    gc.freeze()


def pytest_runtest_setup(item):
    """Tests that need no server fill the time in which the two long groups wait for theirs."""
    if "servers_home" not in item.fixturenames:
        os.nice(max(NICENESS - os.nice(0), 0))


def _group(item):
    if "servers_home" not in item.fixturenames:
        return item.path.stem
    is_publishing = item.nodeid.startswith(PUBLISHING) and not item.nodeid.startswith(LENT)
    return "publishing" if is_publishing else "loading"


def _turn(item):
    """The two long groups start at once, and the short files fill in beside and behind them."""
    restart = bool(item.get_closest_marker("last")) - bool(item.get_closest_marker("first"))
    return "servers_home" not in item.fixturenames, item.path.stem not in SLOW_FILES, restart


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
        patch.setenv("MEDNET_TEXT_ENCODER", "tfidf")  # tests of meaning ask for the default
        patch.setenv("PYTHONPATH", str(Path(__file__).parent / "support/children"), prepend=os.pathsep)
        patch.chdir(tmp_path_factory.mktemp("cwd"))
        patch.setattr(neo4j, "OPTIONS", neo4j.OPTIONS | QUICK_NEO4J)
        patch.setitem(postgres.OPTIONS, "fsync", "off")  # tests kill processes, never the machine
        # Every refresh tunes two baselines, which on a tiny site would go back four windows for enough cases.
        patch.setattr(tuned, "ENOUGH_CASES", 1)
        patch.setattr(look, "DEADLINE_SECONDS", 120)  # no test may depend on the machine's speed
        yield


@pytest.fixture(scope="session")
def servers_home(tmp_path_factory, worker_id):
    """Its path has spaces, and lies in a closed folder."""
    kept = os.environ.get("MEDNET_TEST_HOME")
    home = Path(kept, worker_id) if kept else tmp_path_factory.mktemp("servers") / "our home"
    with Site(Settings(home=home)) as site:
        try:
            start_servers(site)
            site.graph.migrate()
            _cheapen_logins(site)
            yield site.home
        finally:
            stopped = kept or stop_servers(site)
    assert kept or stopped == ["Postgres", "Neo4j"]


def _cheapen_logins(site):
    """Tests connect thousands of times, and each would hash the password 4,096 times."""
    password = make_url(site.postgres_url).password
    with site.connect() as connection:
        connection.execute("SET scram_iterations = 1")
        connection.execute(SQL("ALTER ROLE CURRENT_USER PASSWORD {}").format(password))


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
