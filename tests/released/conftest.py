"""Each folder here is what one release stored, written by record.py. Every test runs on every folder."""

import gzip
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from mednet.store.servers.programs import postgres_bin
from support.releases import load_graph
from support.rows import sql

RELEASES = sorted(file.parent for file in Path(__file__).parent.glob("*/interface.json"))


class Stored:
    def __init__(self, folder):
        self.folder = folder

    def __truediv__(self, name):
        return self.folder / name

    def json(self, name):
        content = (self / name).read_bytes()
        return json.loads(gzip.decompress(content) if name.endswith(".gz") else content)


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def stored(request, monkeypatch):
    monkeypatch.syspath_prepend(request.param)  # for the manual's own model, as it stood then
    return Stored(request.param)


@pytest.fixture
def upgraded(site, mednet, stored):
    """Both databases and the home as the release left them, after the runbook's `mednet migrate`."""
    sql(site, "DROP SCHEMA mednet CASCADE")
    options = ["--no-owner", "--single-transaction", f"--dbname={site.postgres_url}"]
    subprocess.run([postgres_bin() / "pg_restore", *options, stored / "postgres.dump"], check=True)
    load_graph(site.graph.driver, stored.json("graph.json.gz"))
    shutil.copytree(stored / "home", site.home, dirs_exist_ok=True)
    mednet("migrate")
    return site
