"""Each folder here is what one release stored, written by record.py. An unmarked test runs on each."""

import gzip
import json
import shutil
import subprocess

import pytest

from mednet.schema.graph import TITLE_INDEX
from mednet.store.servers.programs import postgres_bin
from support.releases import load_graph, releases
from support.rows import sql


class Stored:
    def __init__(self, folder):
        self.folder = folder

    def __truediv__(self, name):
        return self.folder / name

    def json(self, name):
        content = (self / name).read_bytes()
        return json.loads(gzip.decompress(content) if name.endswith(".gz") else content)


@pytest.fixture(params=releases(), ids=lambda folder: folder.name)
def stored(request, monkeypatch):
    monkeypatch.syspath_prepend(request.param)  # for the manual's own model, as it stood then
    return Stored(request.param)


@pytest.fixture
def restored(site, stored):
    """Both databases and the home as the release left them."""
    sql(site, "DROP SCHEMA mednet CASCADE")
    options = ["--no-owner", "--single-transaction", f"--dbname={site.postgres_url}"]
    subprocess.run([postgres_bin() / "pg_restore", *options, stored / "postgres.dump"], check=True)
    site.graph.write(f"DROP INDEX {TITLE_INDEX}")  # or today's would stand in for the release's
    load_graph(site.graph.driver, stored.json("graph.json.gz"))
    shutil.copytree(stored / "home", site.home, dirs_exist_ok=True)
    return site


@pytest.fixture
def upgraded(restored, mednet):
    """After the runbook's `mednet migrate`."""
    mednet("migrate")
    return restored
