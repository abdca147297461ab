import base64
import gzip
import re
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest

from mednet.analysis.atlas import job
from mednet.analysis.atlas.shown import shown_outline, shown_page
from mednet.etl.erase import erase_from_graph, erase_from_tables
from mednet.gnn.data.relations import ABOUT, VIEWED
from mednet.gnn.data.snapshot import ends
from mednet.gnn.data.storage import write_snapshot
from support.homes import run_in_process
from support.models import busy_site
from support.planted import SPECIALTIES, TOPICS, map_roughly, planted, planted_snapshot
from support.rows import insert, sql

THEN = datetime(2024, 1, 1, tzinfo=UTC)
MEMBERS = "MATCH (n)-[r:IN_COMMUNITY]->(c:Community) RETURN n.id AS id, c.name AS name, r.x AS x, r.y AS y"


@pytest.fixture
def filled(site):
    snapshot = planted_snapshot()
    doctors = snapshot.doctors["specialty"].items()
    insert(
        site, "doctors", [{"id": id, "name": f"Dr Secret {id}", "specialty": kind} for id, kind in doctors]
    )
    titles = snapshot.questions["title"].items()
    insert(site, "questions", [{"id": id, "title": title, "created_at": THEN} for id, title in titles])
    about, views = (zip(*ends(snapshot.edges[relation]), strict=True) for relation in (ABOUT, VIEWED))
    insert(site, "question_topics", [{"question_id": f"q{q}", "topic": TOPICS[t]} for q, t in about])
    event = {"kind": "view", "occurred_at": THEN}
    insert(site, "activity", [{"doctor_id": f"d{d}", "question_id": f"q{q}", **event} for d, q in views])
    return site


def contents(page):
    """All the text of a page, its packed part included."""
    html = page.read_text(encoding="utf-8")
    return html + gzip.decompress(base64.b64decode(re.search(r'id="payload">(.*?)<', html)[1])).decode()


def test_write_replaces_the_communities_and_sync_check_and_erase_live_with_them(filled, mednet):
    page = filled.home / "reports" / "atlas.html"
    mednet("atlas", page, "--write", "--rounds", 1, "--bandwidth", 0.01, "--names")
    assert filled.graph.read("MATCH (c:Community) RETURN count(c)")[0][0] > 6
    assert "Dr Secret d5" in contents(page)

    assert "120 doctors in 3 clusters" in mednet("atlas", page, "--write", "--rounds", 1).stdout
    assert "Secret" not in contents(page) and '"d5"' in contents(page)
    sql(filled, "UPDATE mednet.doctors SET name = 'Renamed'")
    mednet("sync", "--full")
    mednet("check")
    members = filled.graph.read(MEMBERS)
    expected = [(f"d{n}", SPECIALTIES[n % 3]) for n in range(120)] + [
        (f"q{n}", TOPICS[n % 3]) for n in range(60)
    ]
    assert sorted((id, name) for id, name, *_ in members) == sorted(expected)
    assert all(0 <= x <= 1 and 0 <= y <= 1 for *_, x, y in members)
    readings = filled.graph.read("MATCH (d {verdict: 'clear'})-[:READS]->(q) RETURN d.name, q.name")
    assert sorted(map(tuple, readings)) == sorted(zip(SPECIALTIES, TOPICS, strict=True))
    assert sql(filled, "SELECT outcome FROM mednet.runs WHERE job = 'atlas'") == [("done",)] * 2

    mednet("erase", "d5", "--yes")
    assert {row["id"] for row in members} - {row["id"] for row in filled.graph.read(MEMBERS)} == {"d5"}
    assert not page.exists()


def test_only_the_schedulers_or_the_consoles_own_atlas_reaches_the_console(
    filled, mednet, monkeypatch, tmp_path
):
    def build_once(*arguments, build=job.build_atlas, built=[]):  # noqa: B006
        built[:] = built or [build(*arguments)]
        return built[0]

    def is_shown(page, *options):
        mednet("atlas", page, "--rounds", 1, *options)
        return filled.latest_atlas.exists(), sql(filled, "SELECT name FROM mednet.summaries")

    map_roughly(monkeypatch)
    monkeypatch.setattr(job, "build_atlas", build_once)
    scheduled = filled.home / "reports/atlas.html"

    assert is_shown(tmp_path / "mine.html") == is_shown(scheduled, "--names") == (False, [])
    assert "name another file" in mednet("atlas", filled.latest_atlas, "--names", code=1).stderr
    assert is_shown(scheduled) == (True, [("atlas",)])


def test_a_closed_question_stays_off_the_atlas_and_one_closed_later_takes_its_names_along(
    filled, mednet, monkeypatch
):
    def shown():
        with filled.engine.connect() as connection:
            outline = shown_outline(connection)
        names = {cluster["name"] for cluster in outline.content["questions"]}
        return names, bool(shown_page(outline, filled.latest_atlas))

    def named():
        return {
            name for (name,) in filled.graph.read("MATCH (c:Community) WHERE c.name <> c.id RETURN c.name")
        }

    map_roughly(monkeypatch)
    sql(filled, "UPDATE mednet.questions SET audience = 'Board', title = 'Classified' WHERE id = 'q1'")
    sql(filled, "INSERT INTO mednet.question_topics VALUES ('q1', 'Classified topic')")
    sql(filled, "UPDATE mednet.doctors SET specialty = NULL WHERE specialty = :kind", kind=SPECIALTIES[0])
    assert (
        "1 questions that are closed" in mednet("atlas", filled.latest_atlas, "--write", "--rounds", 1).stdout
    )
    assert not re.search('Classified|"q1"', contents(filled.latest_atlas))
    assert (shown(), named()) == ((set(TOPICS), True), {*TOPICS, *SPECIALTIES[1:]})

    sql(filled, "UPDATE mednet.questions SET audience = 'Board' WHERE id = 'q0'")
    assert shown() == ({"name withheld", *TOPICS[1:]}, False)
    mednet("sync")
    assert named() == {*TOPICS[1:], *SPECIALTIES[1:]}
    assert not {"q0", "q1"} & {row["id"] for row in filled.graph.read(MEMBERS)}


def test_a_question_closed_during_the_mapping_reaches_no_page(filled, mednet, monkeypatch, tmp_path):
    def build_and_close(*arguments, build=job.build_atlas):
        sql(filled, "UPDATE mednet.questions SET audience = 'Board' WHERE id = 'q0'")
        return build(*arguments)

    map_roughly(monkeypatch)
    monkeypatch.setattr(job, "build_atlas", build_and_close)
    assert "was closed after" in mednet("atlas", tmp_path / "a.html", "--rounds", 1, code=1).stderr
    assert not list(tmp_path.iterdir())


def test_a_doctor_erased_during_the_mapping_reaches_no_page(filled, mednet, monkeypatch, tmp_path):
    def build_and_erase(*arguments, build=job.build_atlas):
        erase_from_tables(filled.engine, "d5")
        erase_from_graph(filled.engine, filled.graph, list_size=20)
        return build(*arguments)

    map_roughly(monkeypatch)
    monkeypatch.setattr(job, "build_atlas", build_and_erase)
    assert "erased while" in mednet("atlas", tmp_path / "a.html", "--rounds", 1, code=1).stderr
    assert not list(tmp_path.iterdir())


def test_an_empty_site_gets_a_message(mednet, tmp_path):
    assert "There are no views to map" in mednet("atlas", tmp_path / "a.html", code=1).stderr


def test_a_snapshot_needs_no_servers_and_its_hidden_questions_stay_hidden(tmp_path, monkeypatch):
    map_roughly(monkeypatch)
    snapshot = planted_snapshot()
    questions = snapshot.questions.assign(status=["removed", "draft", *["closed"] * 58])
    write_snapshot(replace(snapshot, nodes={**snapshot.nodes, "question": questions}), tmp_path / "snapshot")
    said = run_in_process(
        "atlas", tmp_path / "new/a.html", "--from", tmp_path / "snapshot", "--rounds", 1
    ).stdout
    assert "Left out: 2 doctors with no views, 2 questions that are drafts or removed." in said
    assert 'number 1"' not in contents(tmp_path / "new/a.html") and 'number 2"' in contents(
        tmp_path / "new/a.html"
    )


def test_answers_can_be_mapped_and_too_few_are_not_vouched_for(tmp_path, monkeypatch):
    map_roughly(monkeypatch)
    write_snapshot(planted_snapshot(), tmp_path / "snapshot")
    said = run_in_process(
        "atlas", tmp_path / "a.html", "--from", tmp_path / "snapshot", "--task", "answer"
    ).stdout
    assert "from 16 answers" in said and "too few links to test" in said


def trained_on_a_snapshot(tmp_path, *options):
    write_snapshot(busy_site(), tmp_path / "snapshot")
    run_in_process("train", tmp_path / "snapshot", "--out", tmp_path / "model", *options)
    return "--from", tmp_path / "snapshot", "--model", tmp_path / "model", "--rounds", 1


def test_a_graph_networks_embeddings_are_a_second_view(tmp_path, monkeypatch):
    map_roughly(monkeypatch)
    options = trained_on_a_snapshot(tmp_path, "--model=sage-two-stage", "--set=width=8", "--set=epochs=1")
    run_in_process("atlas", tmp_path / "a.html", *options)
    assert "sage-two-stage" in contents(tmp_path / "a.html")


def test_a_model_without_embeddings_is_not_mapped(tmp_path):
    options = trained_on_a_snapshot(tmp_path, "--model=popularity")
    done = run_in_process("atlas", tmp_path / "a.html", *options, code=1)

    [line] = done.stderr.splitlines()
    assert "learns no embeddings" in line and "--model sage-two-stage" in line
    assert not (tmp_path / "a.html").exists()


def test_the_page_of_a_random_edge_list_says_that_it_has_no_communities(tmp_path):
    np.savetxt(tmp_path / "edges.txt", np.transpose(planted(1, rows=150, columns=80)[0].nonzero()), fmt="%d")
    said = run_in_process(
        "atlas", tmp_path / "a.html", "--from", tmp_path / "edges.txt", "--rounds", 1
    ).stdout
    assert all(
        "The communities are no better than chance" in text for text in (said, contents(tmp_path / "a.html"))
    )


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        (["a.html", "--from", "few.csv"], 1, "too small to map: its links join 2 sources and 1 targets"),
        (["a.html", "--from", "snapshot", "--min-links", 50], 1, "lower --min-links"),
        (["a.html", "--from", "nobody"], 1, "There are no views to map"),
        (["a.html", "--from", "."], 1, "is not a snapshot"),
        (["a.html", "--from", "few.csv", "--write"], 2, "an edge list takes no"),
        (["few.csv"], 2, "must end in .html"),
    ],
)
def test_bad_input_gets_a_message_and_changes_no_file(tmp_path, monkeypatch, words, code, message):
    monkeypatch.chdir(tmp_path)
    files = {"few.csv": "1,1\n2,1\n", "a.html": "the earlier page"}
    for name, text in files.items():
        Path(name).write_text(text)
    write_snapshot(planted_snapshot(), Path("snapshot"))
    write_snapshot(planted_snapshot().select(doctor=np.zeros(122, bool)), Path("nobody"))
    assert message in run_in_process("atlas", *words, code=code).stderr
    assert {name: Path(name).read_text() for name in files} == files
