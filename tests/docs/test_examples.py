"""Runs every Cypher block of the README and docs/, and every example for apps and analysts, as written."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import numpy as np
import pytest

from mednet.etl.publish import publish_site_list
from mednet.jobs import demo
from mednet.schema import graph
from mednet.schema.browser import saved_queries
from mednet.schema.queries import query
from mednet.store.servers import browser_url
from mednet.store.servers.background import stop_background
from mednet.store.servers.programs import postgres_bin
from mednet.store.settings import Settings
from mednet.store.site import Site
from support.graphs import day, site_rows
from support.homes import empty, run_in_process
from support.manual import blocks
from support.planted import map_roughly, planted
from support.programs import program
from support.rows import insert, sql
from support.waiting import wait_for

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
APPS, ANALYSTS = ROOT / "docs/cypher.md", ROOT / "docs/analysts.md"
STORED = [
    f"MATCH {pattern} UNWIND [null] + keys(x) AS key RETURN {name}, collect(DISTINCT key)"
    for pattern, name in (("(x)", "labels(x)[0]"), ("()-[x]->()", "type(x)"))
]
BUSY_EXPERT = """
MATCH (q:Question)-[:ROUTED_TO]->(d:Doctor) WHERE q.embedding IS NOT NULL
RETURN d.id AS doctor, q.id AS question
ORDER BY COUNT { (d)-[:RECOMMENDED]->() } DESC, doctor, question LIMIT 1"""


def models_page(printed):
    address, key = re.search(r"console is at (\S+)\n.*key: (\S+)", printed).groups()
    with httpx.Client(base_url=address, timeout=120, trust_env=False) as browser:
        browser.post("/sign-in", data={"key": key})
        return wait_for(lambda: "being counted" not in (page := browser.get("/models").text) and page)


@pytest.fixture(scope="module")
def live(servers_home, tmp_path_factory):
    """A small site after `mednet demo`, with the working folder of someone who reads the docs."""
    folder = tmp_path_factory.mktemp("reader")
    with pytest.MonkeyPatch.context() as patch, Site(Settings(home=servers_home)) as site:
        patch.setenv("MEDNET_HOME", str(servers_home))
        patch.setenv("MEDNET_MODEL_CONFIG", str(folder / "quick.toml"))
        patch.setenv("MEDNET_MODEL", "sage-single-stage")
        patch.setenv("MEDNET_ROUTE_DAYS", "400")
        patch.chdir(folder)
        map_roughly(patch)
        empty(site)
        Path("quick.toml").write_text("epochs = 1\nwidth = 16\nlayers = 1\n")
        patch.setattr(demo, "SCALE", 0.0005)
        Path("demo.txt").write_text(run_in_process("demo").stdout, encoding="utf-8")
        Path("console.html").write_text(models_page(Path("demo.txt").read_text(encoding="utf-8")))
        assert stop_background(site.home) and not stop_background(site.home)
        site.graph.read("CALL db.awaitIndexes()")
        yield site


@pytest.fixture(scope="module")
def ids(live):
    return live.graph.read(BUSY_EXPERT)[0].data()


@pytest.fixture(scope="module")
def run(live, ids):
    """Runs a program with what docs/cypher.md says that an app has."""
    for path in ROOT.glob("schema/queries/*.cypher"):
        shutil.copy(path, ".")
    variables = json.loads(run_in_process("env", "--json").stdout) | {
        name.upper(): id for name, id in ids.items()
    }
    variables |= {"NEO4J_HTTP": browser_url(live).partition("/browser")[0], "no_proxy": "127.0.0.1"}

    def output(*command, input=None):
        done = subprocess.run(
            command, input=input, env=os.environ | variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return output


def feed(site, doctor, task="view", k=10):
    return [row["id"] for row in site.graph.read(query("feed"), doctor=doctor, task=task, k=k)]


def test_the_demo_shows_published_lists_and_what_to_try_next(live):
    shown = Path("demo.txt").read_text(encoding="utf-8")
    doctors = re.findall(r"^For .*doctor (\S+):$", shown, re.MULTILINE)

    assert shown.startswith("Release 1 (sage-single-stage, trained)") and len(doctors) == 3
    for doctor in doctors:
        rows = live.graph.read(query("feed"), doctor=doctor, task="view", k=5)
        assert [row["title"] in shown for row in rows] == [True] * 5
    [suggestion] = re.findall(r"mednet (recommend .*?) +#", shown)
    assert doctors[0] in run_in_process(*shlex.split(suggestion)).stdout
    assert browser_url(live) in shown


def test_the_demos_site_is_alive_and_its_console_has_an_experiment_that_says_it_is_simulated(live):
    assert "With simulated visitors" in Path("console.html").read_text()
    recent = "SELECT count(*) > 0 FROM mednet.{} > now() - interval '3 days'"
    for rows in "questions WHERE created_at", "impressions WHERE surface ~ 'simulated' AND shown_at":
        assert sql(live, recent.format(rows)) == [(True,)]


def test_every_command_for_analysts_runs(live):
    loans = np.transpose(planted(2, rows=40, columns=20)[0].nonzero())
    np.savetxt("loans.csv", loans, fmt="%d", delimiter=",", header="reader_id,book_id", comments="")
    commands = [shlex.split(line) for block in blocks(ANALYSTS, "sh") for line in block.splitlines()]
    commands.remove(["mednet", "browser"])  # it runs until it is stopped, in tests/analysis/test_browser.py
    for name, *words in commands:
        assert name == "mednet"
        run_in_process(*words, *(["--rounds", 1] if words[0] == "atlas" else []))
    assert "Which readers link to which books" in Path("loans.html").read_text(encoding="utf-8")
    assert "The model is sage-single-stage" in Path("model.html").read_text(encoding="utf-8")
    run_in_process("check")


@pytest.mark.parametrize(
    ("page", "block"),
    [pytest.param(page, block, id=page.name) for page in PAGES for block in blocks(page, "cypher")],
)
def test_every_cypher_block_runs(live, ids, page, block):
    if "IN_COMMUNITY" in block and not live.graph.read("MATCH (c:Community) RETURN c.id"):
        run_in_process("atlas", "atlas.html", "--write", "--rounds", 1)
    with live.graph.driver.session(database=live.graph.database) as session:
        for statement in filter(str.strip, re.split(r";\s*$", block, flags=re.MULTILINE)):
            transaction = session.begin_transaction()
            rows = transaction.run(statement, ids, task="view", k=10).data()
            transaction.rollback()
            assert rows or page != ANALYSTS


def test_the_graph_holds_what_is_declared_and_the_manual_names_all_of_it(live):
    if not live.graph.read("MATCH (c:Community) RETURN c.id"):
        run_in_process("atlas", "atlas.html", "--write", "--rounds", 1)
    [(questions,)] = live.graph.read("MATCH (q:Question) RETURN collect(q.id)[..20]")
    publish_site_list(live.graph, site_rows(view=questions), 1, day(0))
    placed = [
        {"question_id": questions[0], "action": action, "specialty": "none"} for action in ("pin", "block")
    ]
    insert(live, "placements", placed)
    insert(live, "publications", [{"id": "retracted", "is_retracted": True}])
    insert(live, "questions", [{"id": "case", "audience": "board", "created_at": day(0)}])
    sql(live, "INSERT INTO mednet.doctor_groups SELECT min(id), 'board' FROM mednet.doctors")
    run_in_process("sync")
    declared = {node.label: {node.key, *node.properties} for node in (*graph.NODES, *graph.RESULT_NODES)}
    declared |= {kind: {*link.properties} for link in (*graph.LINKS, graph.ROUTED_TO) for kind in link.types}
    declared |= {link.type: {*link.properties} for link in graph.RESULT_LINKS}
    declared["Question"].add(graph.VECTOR_PROPERTY)
    declared["Doctor"].add(graph.LISTED_AT)
    declared[graph.STATE_LABEL] -= {"pins_after", "pins_again"}  # only while pins are being spread

    found = {name: set(keys) for each in STORED for name, keys in live.graph.read(each)}

    assert found == declared
    manual = (ROOT / "docs/graph.md").read_text(encoding="utf-8")
    assert [name for name in declared if f"`{name}`" not in manual] == []


def test_the_page_for_analysts_names_every_saved_query():
    examples = dict.fromkeys(["doctor", "question", "words", "community"], "")
    assert [
        q.title for q in saved_queries(examples) if q.title not in ANALYSTS.read_text(encoding="utf-8")
    ] == []


@pytest.mark.parametrize("language", ["python", "javascript", "sh"])
def test_an_app_reads_the_feed_and_the_routes(live, ids, run, language):
    [example] = blocks(APPS, language)
    if language == "javascript":
        run(program("npm"), "install", "--prefix", ".", "--no-audit", "--no-fund", "neo4j-driver@6")
        command = [program("node"), "--input-type=module"]
    elif language == "sh":
        assert program("curl") and program("jq")
        command = ["bash", "-eo", "pipefail"]
    else:
        command = [sys.executable]
    printed = [tuple(line.split()[:2]) for line in run(*command, input=example).splitlines()]
    assert [id for kind, id in printed if kind == "feed"] == feed(live, ids["doctor"]) != []
    assert {("request", ids["question"]), ("expert", ids["doctor"])} <= set(printed)


def test_a_recorded_view_dismissal_and_mute_leave_the_feed(live, run):
    [(muted,)] = live.graph.read("MATCH (q:Question)-[:ABOUT]->(:Topic {name: 'gout'}) RETURN collect(q.id)")
    doctors = live.graph.read(
        "MATCH (d)-[:RECOMMENDED {task: 'view', rank: 20}]->() RETURN d.id ORDER BY d.id"
    )
    doctor = next(id for (id,) in doctors if set(muted) & set(feed(live, id, k=20)[2:]))
    viewed, dismissed, *others = feed(live, doctor, k=20)
    variables = [
        f"--set={name}={id}" for name, id in dict(doctor=doctor, viewed=viewed, dismissed=dismissed).items()
    ]
    [example] = blocks(APPS, "sql")
    run(
        postgres_bin() / "psql",
        "--no-psqlrc",
        "--set=ON_ERROR_STOP=1",
        *variables,
        live.postgres_url,
        input=example,
    )
    run_in_process("sync")
    left = [id for id in others if id not in muted]
    assert feed(live, doctor, k=len(left)) == left
