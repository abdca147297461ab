"""The quick start, and then the pages whose examples use its site, as a reader would paste them.

The pages share that site, so each test must hold whichever others have run.
"""

import json
import re
import runpy
import shutil
import sys
from contextlib import chdir
from pathlib import Path

import httpx
import pytest
from dotenv import dotenv_values

from mednet.store.settings import Settings
from mednet.store.site import Site
from support.api import served
from support.homes import empty
from support.homes import run_in_process as mednet
from support.manual import DOCS, ROOT, blocks, run_blocks
from support.papers import article, pubmed
from support.programs import program
from support.rows import sql
from support.sites import feed

PAPER = "Inhaled Combined Budesonide-Formoterol as Needed in Mild Asthma."
# A file stands in for PubMed, so that nothing is fetched.
PUBMED = """curl() {
  if [[ "$*" == *ncbi.nlm.nih.gov* ]]; then [[ "$*" == *"&id=29768149 "* ]] && cp saved.xml faculty/pubmed.xml
  else command curl "$@"; fi
}
"""


@pytest.fixture(scope="module")
def site(servers_home):
    with pytest.MonkeyPatch.context() as patch, Site(Settings(home=servers_home)) as site:
        patch.setenv("MEDNET_HOME", str(servers_home))  # it beats the quick start's .env
        empty(site)
        yield site


@pytest.fixture(scope="module", autouse=True)
def quick_start(site, tmp_path_factory):
    """What each block after the installation printed."""
    _, *steps = blocks(DOCS / "quickstart.md", "sh")
    folder = tmp_path_factory.mktemp("reader")
    return run_blocks(steps, folder, HOME=str(folder))


@pytest.fixture(scope="module")
def api(site, quick_start, tmp_path_factory):
    with served(site, tmp_path_factory.mktemp("logs") / "serve") as api:
        api.page("cy", fresh=True)
        yield api


@pytest.fixture
def paste(api, tmp_path):
    """Runs a page's shell blocks after the one of apps.md that makes a key and the function `api`."""
    assert program("curl") and program("jq")
    setup = blocks(DOCS / "apps.md", "sh")[0]

    def paste(page):
        ours = setup.replace("http://127.0.0.1:8000", str(api.base_url))
        python = f'python() {{ "{sys.executable}" "$@"; }}\n'
        examples = [block for block in blocks(DOCS / page, "sh") if block != setup]
        return run_blocks([PUBMED + python + ours, *examples], tmp_path)[1:]

    yield paste
    mednet("keys", "revoke", "my-app")


def cells(printed):
    """The rows of the tables in some output."""
    return [re.split(r"\s{2,}", line.strip()) for line in printed.splitlines() if "  " in line.strip()]


def replies(printed):
    """The JSON values at the start of some output."""
    found, rest = [], printed.lstrip()
    while rest.startswith(("{", "[", '"')):
        value, end = json.JSONDecoder().raw_decode(rest)
        found.append(value)
        rest = rest[end:].lstrip()
    return found


def ids(items):
    return [item["id"] for item in items]


def test_the_quick_start_gives_a_feed_a_digest_and_a_request_by_a_paper(quick_start):
    started, listed, digest, routed = quick_start
    [shown] = blocks(DOCS / "quickstart.md", "text")

    assert "Postgres" in started and "Neo4j" in started
    assert cells(listed) == cells(shown) == cells(digest)
    assert [(row[1], row[-1]) for row in cells(routed)[1:]] == [("cy", "wrote"), ("bob", "active")]
    assert not re.search("q2|q3", mednet("digest", "ann").stdout)


def test_search_reads_shorthand_and_the_sites_synonyms(paste, api, site):
    found, similar = paste("search.md")

    assert ids(replies(found)) == ["q3"] == [row[0] for row in cells(found) if row[1:2] == ["1"]]
    assert [(hit["id"], hit["is_duplicate"]) for hit in replies(similar)] == [("q3", True)]
    assert api.ids("search", q="WP7") == []
    sql(site, *blocks(DOCS / "search.md", "sql"))
    assert "q3" in mednet("search", "WP7").stdout


def test_an_app_pages_writes_and_follows(paste, site):
    pages, event, written, closed, followed = map(replies, paste("apps.md"))

    first, second = pages
    assert [item["rank"] for item in first + second][:4] == [1, 2, 3, 4]
    assert {"q1", "q2", "q3", "q4"} <= set(ids(first + second))
    assert event == [{"written": 1}]
    assert sql(site, "SELECT question_id FROM mednet.activity WHERE doctor_id = 'cy'") == [(first[0]["id"],)]
    assert ids(written[:2]) == ["inr/1", "a1"] and ids(written[2]) == ["q1"]
    assert [ids(items) for items in closed[2:]] == [["case"], []]
    assert followed[-1] == "About anticoagulation, which you follow"


def test_faculty_are_found_by_their_papers_and_a_request_is_passed_on(paste, tmp_path):
    (tmp_path / "saved.xml").write_text(pubmed(article(29768149, PAPER)))

    imported, ranked, asked = paste("experts.md")

    assert cells(imported)[1][-2:] == ["Dee Park", f"Wrote “{PAPER}”"]
    [by_text] = replies(ranked[ranked.index("[\n") :])
    assert {row[1] for row in cells(ranked)[1:3]} == set(ids(by_text[:2])) == {"cy", "dee"}
    [request] = replies(asked)[3]["items"]
    assert (request["id"], request["reason_text"]) == ("q5", "Referred to you by Cy Okafor")
    assert re.search(r"q5 +dee .*withdrawn", asked) and re.search(r"q5 +cy .*referred", asked)


def test_digests_are_mailed_and_an_asker_hears_of_the_answer(paste, tmp_path):
    shutil.copy(ROOT / "examples/mailer.py", tmp_path)

    mailed, digests, notified, _ = paste("mail.md")

    assert "To: bob@example.org" in mailed and "Is Symbicort enough for asthma?" in mailed
    [digest] = replies(digests)[0]["items"]
    assert {"q1", "q2", "q3"} <= set(ids(digest["items"]))
    assert re.findall(r"cy,([^,]+),\d+,", digests) == ids(digest["items"])
    assert "cy: You are asked to answer “Is Symbicort enough for asthma?”" in notified
    assert "ann: There is a new answer to “Is Symbicort enough for asthma?”, which you asked." in notified
    with chdir(tmp_path):
        assert Settings().webhook_secret.get_secret_value() == dotenv_values(".env")["MEDNET_WEBHOOK_SECRET"]


def test_an_editors_pin_leads_a_feed_and_is_reported_and_logged(paste, api, site):
    sql(site, *blocks(DOCS / "editors.md", "sql"))
    assert api.feed("ann", record=True)[0] == "q2" != api.feed("cy")[0]

    reports, audit = paste("editors.md")

    sql(site, "DELETE FROM mednet.placements")
    assert ["feed", "pinned", "1"] in [row[:3] for row in cells(reports)]
    assert ["knowledge", "1"] in [row[:2] for row in cells(reports)]
    [_, logged] = cells(audit)
    assert {"pin", "q2"} <= set(logged)


def test_the_consoles_key_signs_in_and_its_settings_are_read(api, tmp_path):
    [key] = run_blocks(blocks(DOCS / "console.md", "sh"), tmp_path)
    (tmp_path / ".env").write_text(*blocks(DOCS / "console.md", "ini"))

    with httpx.Client(base_url=api.base_url, timeout=120, trust_env=False) as browser:
        browser.post("/sign-in", data={"key": key.strip()})
        assert "Is Symbicort enough for asthma?" in browser.get("/question?id=q4").text
    with chdir(tmp_path):
        assert "forum-editors" in Settings().oidc_editors


def test_a_view_that_is_written_with_sql_leaves_the_stored_feed(site):
    assert [entry["id"] for entry in feed(site, "ann")] == ["q3", "q2"]

    sql(site, *blocks(DOCS / "cypher.md", "sql"))
    mednet("sync")

    assert [entry["id"] for entry in feed(site, "ann")] == ["q2"]


def test_the_graph_is_searched_and_exported(site, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    mednet("export", "snap")
    site.graph.read("CALL db.awaitIndexes()")
    Path("example.py").write_text(*blocks(DOCS / "graph.md", "python"))

    runpy.run_path("example.py")
    found = site.graph.read(*blocks(DOCS / "graph.md", "cypher"))

    [(views,)] = site.graph.read("MATCH ()-[r:VIEWED]->() RETURN count(r)")
    assert int(capsys.readouterr().out) == views >= 4
    assert {row["node.id"] for row in found} - {"inr/1"} == {"q1"}
