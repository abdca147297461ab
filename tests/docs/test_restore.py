"""The runbook's backup and restore, as written, for a site that writes with a role of its own."""

import os
import re
import subprocess
from pathlib import Path

import psycopg
import pytest

from mednet.schema.tables import SITE_TABLES
from mednet.store.servers import start_servers, stop_servers
from mednet.store.servers.programs import postgres_bin
from mednet.store.settings import Settings
from mednet.store.site import Site
from support.rows import insert, sql

RUNBOOK = (Path(__file__).parents[2] / "docs/runbook.md").read_text(encoding="utf-8")
SECTION = RUNBOOK.partition("## Backup and restore")[2].partition("\n## ")[0]


@pytest.fixture
def new(site, tmp_path):
    url, _, password, _ = site.neo4j_login
    with Site(Settings(home=tmp_path / "new", neo4j_url=url, neo4j_password=password)) as new:
        start_servers(new)
        new.migrate()
        yield new
        stop_servers(new)


@pytest.fixture
def old(site):
    sql(site, "CREATE ROLE site; GRANT USAGE ON SCHEMA mednet TO site; GRANT ALL ON mednet.doctors TO site")
    insert(site, "doctors", [{"id": "d1"}])
    yield site
    sql(site, "DROP OWNED BY site; DROP ROLE site")


def test_the_sites_role_writes_after_a_restore_and_a_failed_one_changes_nothing(old, new, tmp_path):
    dump, restore, *grant = re.findall(r"```sh\n(.*?)```", SECTION, re.DOTALL)
    variables = {"OLD_URL": old.postgres_url, "NEW_URL": new.postgres_url}
    variables["PATH"] = f"{postgres_bin()}:{os.environ['PATH']}"

    def run(block):
        # test_faults runs mednet's own steps. With no terminal, psql reads the password from its input.
        command = ["bash", "-c", f"mednet() {{ :; }}\n{block}"]
        options = dict(cwd=tmp_path, env=os.environ | variables, text=True, start_new_session=True)
        return subprocess.run(command, input="secret\n" * 2, **options).returncode

    assert run(dump) == run(restore) == 0
    assert sql(new, "SELECT id FROM mednet.doctors") == [("d1",)]

    assert [run(block) for block in grant] == [0]
    with psycopg.connect(new.postgres_url, user="site", password="secret") as connection:
        connection.execute("INSERT INTO mednet.doctors (id) VALUES ('d2')")
    writable = """SELECT table_name FROM information_schema.table_privileges
                  WHERE grantee = 'site' AND privilege_type = 'INSERT'"""
    assert set(sql(new, writable)) == {(table.name,) for table in SITE_TABLES}

    file = tmp_path / "mednet.dump"
    file.write_bytes(file.read_bytes()[:-100])
    assert run(restore) != 0
    assert sql(new, "SELECT id FROM mednet.doctors ORDER BY id") == [("d1",), ("d2",)]
