"""A small clean site as files, and ways to see what an import made of it."""

import os
from datetime import UTC, datetime
from pathlib import Path

import pytest

from mednet.etl.errors import EtlError
from mednet.etl.importers import ImportOptions, import_path
from mednet.schema.tables import SITE_TABLES
from mednet.store.settings import Settings
from mednet.store.site import Site

from .homes import empty
from .rows import sql

OWN_RECORDS = ("import_marks", "row_owners", "held_rows", "set_aside_rows", "paper_ids", "changes")
CLEAN = {
    "doctors.csv": """\
id,name,specialty,status,routable,joined_at
007,Zoë Müller,Cardiology,active,true,2024-03-05T14:30:00Z
1e5,"Park, Jin",,deactivated,false,2024-03-25T09:00:00Z
NA,NA,Oncology,on leave,true,
""",
    "questions.csv": """\
id,title,body,author_id,is_anonymous,status,created_at
q1,"Is ""watchful waiting"" safe; or not?","First line
second line",007,false,published,2024-04-02T08:15:00Z
q2,=1+1 {x} [bold]<b>,,,true,closed,2024-04-20T23:45:00Z
""",
    "question_topics.csv": "question_id,topic\nq1,Heart failure\nq2,null\n",
    "activity.csv": """\
doctor_id,question_id,kind,occurred_at
1e5,q1,view,2024-04-03T00:00:00Z
NA,q1,answer,2024-04-13T12:05:00Z
""",
}


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


NO_PROFILE = (None, None, False, None, None)  # from orcid to max_requests
CLEAN_TABLES = {
    "doctors": {
        ("007", "Zoë Müller", "Cardiology", None, "active", True, utc(2024, 3, 5, 14, 30), *NO_PROFILE),
        ("1e5", "Park, Jin", None, None, "deactivated", False, utc(2024, 3, 25, 9), *NO_PROFILE),
        ("NA", "NA", "Oncology", None, "on leave", True, None, *NO_PROFILE),
    },
    "questions": {
        (
            "q1",
            'Is "watchful waiting" safe; or not?',
            "First line\nsecond line",
            *("007", False, "published", utc(2024, 4, 2, 8, 15), None),
        ),
        ("q2", "=1+1 {x} [bold]<b>", None, None, True, "closed", utc(2024, 4, 20, 23, 45), None),
    },
    "question_topics": {("q1", "Heart failure"), ("q2", "null")},
    "activity": {("1e5", "q1", "view", utc(2024, 4, 3)), ("NA", "q1", "answer", utc(2024, 4, 13, 12, 5))},
}


@pytest.fixture(scope="module")
def module_site(servers_home):
    with Site(Settings(home=servers_home)) as site:
        empty(site)
        yield site


@pytest.fixture
def importer(module_site, tmp_path):
    """Cheaper than the `site` fixture, which also empties the graph for each test."""
    importer = Importer(module_site, tmp_path)
    importer.clear()
    return importer


class Importer:
    def __init__(self, site, scratch):
        self.site, self.scratch, self._folders = site, scratch, 0

    def clear(self):
        tables = [table.fullname for table in reversed(SITE_TABLES)]
        for table in [*tables, *(f"mednet.{name}" for name in OWN_RECORDS)]:
            self.sql(f"DELETE FROM {table}")

    def write(self, files):
        self._folders += 1
        folder = self.scratch / str(self._folders)
        folder.mkdir()
        for name, content in files.items():
            (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return folder

    def run(self, given, **options):
        """Import a path, or files given by name and content."""
        path = given if isinstance(given, Path) else self.write(given)
        return import_path(self.site.engine, path, ImportOptions(**options))

    def refusal(self, given, **options):
        """The message of an import that must be refused in one line and change nothing."""
        before = self.tables()
        with pytest.raises(EtlError) as refused:
            self.run(given, **options)
        assert self.tables() == before
        assert "\n" not in str(refused.value)
        return str(refused.value)

    def sql(self, statement, **parameters):
        return sql(self.site, statement, **parameters)

    def tables(self):
        found = {table.name: set(self.sql(f"TABLE {table.fullname}")) for table in SITE_TABLES}
        return {name: rows for name, rows in found.items() if rows}

    def row_versions(self):
        """Changes whenever a row is written, even with the values that it had."""
        query = "SELECT ctid::text, xmin::text FROM {}"
        return [sorted(self.sql(query.format(table.fullname))) for table in SITE_TABLES]


def real_data(name):
    if not (folder := os.environ.get("MEDNET_TEST_DATA")):
        pytest.skip("MEDNET_TEST_DATA does not name a folder of real data")
    return Path(folder, name)
