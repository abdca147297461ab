"""The demo, and on its site the manual's programs that read the graph, and its page about the graph."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from mednet.etl.publish import publish_site_list
from mednet.jobs import demo
from mednet.schema import graph
from mednet.schema.queries import query
from mednet.store.servers import browser_url
from mednet.store.servers.background import stop_background
from mednet.store.settings import Settings
from mednet.store.site import Site
from support.graphs import day, site_rows
from support.homes import empty, run_in_process
from support.manual import DOCS, ROOT, blocks
from support.planted import map_roughly
from support.programs import program
from support.rows import insert, sql
from support.sites import feed
from support.waiting import wait_for

STORED = [
    f"MATCH {pattern} UNWIND [null] + keys(x) AS key RETURN {name}, collect(DISTINCT key)"
    for pattern, name in (("(x)", "labels(x)[0]"), ("()-[x]->()", "type(x)"))
]
BUSY_DOCTOR = "MATCH (d:Doctor) RETURN d.id ORDER BY COUNT { (d)-[:RECOMMENDED]->() } DESC, d.id LIMIT 1"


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
def doctor(live):
    return live.graph.read(BUSY_DOCTOR)[0]["d.id"]


@pytest.fixture(scope="module")
def run(live, doctor):
    """Runs a program with what docs/cypher.md says that an app has."""
    for path in ROOT.glob("schema/queries/*.cypher"):
        shutil.copy(path, ".")
    variables = json.loads(run_in_process("env", "--json").stdout) | {"DOCTOR": doctor}

    def output(*command, input=None):
        done = subprocess.run(
            command, input=input, env=os.environ | variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return output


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


def test_the_graph_holds_what_is_declared_and_the_manual_names_all_of_it(live):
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
    rows = (DOCS / "graph.md").read_text(encoding="utf-8").splitlines()
    declared[graph.STATE_LABEL] = {"format"}  # the rest are the sync's own
    for name, properties in declared.items():
        [row] = [row for row in rows if re.match(rf"\| [^|]*`{name}`", row)]
        assert properties <= set(re.findall(r"`(\w+)`", row)), name


@pytest.mark.parametrize("language", ["python", "javascript"])
def test_an_app_reads_a_feed(live, doctor, run, language):
    [example] = blocks(DOCS / "cypher.md", language)
    command = [sys.executable]
    if language == "javascript":
        run(program("npm"), "install", "--prefix", ".", "--no-audit", "--no-fund", "neo4j-driver@6")
        command = [program("node"), "--input-type=module"]

    printed = run(*command, input=example).splitlines()

    assert printed == [f"{entry['id']} {entry['title']}" for entry in feed(live, doctor, k=10)]
    assert len(printed) == 10


def test_neo4js_query_api_gives_the_same_feed(live, doctor):
    variables = json.loads(run_in_process("env", "--json").stdout)
    url = browser_url(live).partition("/browser")[0] + "/db/neo4j/query/v2"
    login = variables["MEDNET_NEO4J_USER"], variables["MEDNET_NEO4J_PASSWORD"]
    request = {"statement": query("feed"), "parameters": {"doctor": doctor, "task": "view", "k": 10}}

    data = httpx.post(url, json=request, auth=login, timeout=120, trust_env=False).json()["data"]

    assert [dict(zip(data["fields"], row, strict=True)) for row in data["values"]] == feed(live, doctor, k=10)
