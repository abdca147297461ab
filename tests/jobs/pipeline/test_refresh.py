import csv
import io
import json
from datetime import timedelta

import pytest

from mednet.gnn.lifecycle.registry import read_settings
from mednet.gnn.models.hybrid.config import HybridConfig
from mednet.gnn.models.hybrid.training import trainer
from mednet.jobs.demo import train_briefly
from mednet.schema.tables import activity
from mednet.store.settings import Settings
from mednet.store.site import Site
from support.models import take_few_steps
from support.rows import insert, sql
from support.sites import feed, load_generated, load_tiny, newest_event, quick_settings
from support.tiny import right_answers

WITNESSED = {
    "similar": "(d)-[:VIEWED|AUTHORED]->(:Question {id: r.reason_id})",
    "answered_similar": "(d)-[:ANSWERED]->(:Question {id: r.reason_id})",
    "topic": "(d)-[:VIEWED|AUTHORED]->()-[:ABOUT]->(:Topic {name: r.reason_id})<-[:ABOUT]-(q)",
    "cites_you": "(d)-[:AUTHORED]->(:Publication {id: r.reason_id})<-[:CITES]-(q)",
    "same_paper": "(d)-[:VIEWED|AUTHORED]->()-[:CITES]->(:Publication {id: r.reason_id})<-[:CITES]-(q)",
    "asker": "(d)-[:VIEWED]->()<-[:AUTHORED]-()-[:AUTHORED]->(q)",
    "seen": "(d)-[:VIEWED]->(q)",
    "specialty": "(d WHERE d.specialty IS NOT NULL)",
}


def test_the_default_model_learns_the_tiny_site_and_apps_read_it(site, mednet, monkeypatch, tmp_path):
    quick_settings(monkeypatch, tmp_path)
    take_few_steps(monkeypatch)
    monkeypatch.setattr(trainer, "MIN_STEPS", 8)
    monkeypatch.setenv("MEDNET_VIEW_LIST_SIZE", "3")
    monkeypatch.setenv("MEDNET_ANSWER_LIST_SIZE", "2")
    load_tiny(site)

    mednet("refresh")

    for task in ("view", "answer"):
        assert {doctor: feed(site, doctor, task)[0]["id"] for doctor in right_answers()} == right_answers()
    rows = list(csv.DictReader(io.StringIO(mednet("recommend", "--all", "--k", 1, "--format", "csv").stdout)))
    assert list(rows[0]) == ["doctor_id", "question_id", "rank", "score", "title", "reason"]
    assert {row["doctor_id"]: row["question_id"] for row in rows} == right_answers()
    assert "no doctor 'nobody'" in mednet("recommend", "nobody", code=1).stderr
    assert "no question 'nothing'" in mednet("experts", "nothing", code=1).stderr


def test_lists_routes_and_reasons_keep_the_contract_before_and_after_an_update(
    site, mednet, monkeypatch, tmp_path
):
    quick_settings(monkeypatch, tmp_path)
    take_few_steps(monkeypatch)
    monkeypatch.setenv("MEDNET_OPEN_REQUESTS_CAP", "2")
    monkeypatch.setenv("MEDNET_ROUTE_DAYS", "400")
    load_generated(site, tmp_path / "tables")
    mednet("refresh")
    assert_contract(site)

    [(title, specialty, author)] = sql(site, MOST_READ)
    posted = newest_event(site) + timedelta(minutes=1)
    insert(site, "doctors", [{"id": "newcomer", "specialty": specialty}])
    question = {
        "id": "fresh",
        "title": title,
        "author_id": author,
        "is_anonymous": True,
        "created_at": posted,
    }
    insert(site, "questions", [question])
    experts = json.loads(mednet("experts", "fresh", "--format", "json").stdout)
    mednet("update")

    assert_contract(site)
    assert [row["rank"] for row in experts] == list(range(1, 11))
    assert author not in [row["doctor_id"] for row in experts]
    assert [row["reason"] in ("fallback", "specialty") for row in feed(site, "newcomer")] == [True] * 20
    assert count(site, "MATCH (:Question {id: 'fresh'})<-[:RECOMMENDED]-()") > 0
    assert count(site, "MATCH (:Question {id: 'fresh'})-[:ROUTED_TO]->()") == 3
    assert "Rescored 0 doctors" in mednet("update").stdout


def test_a_site_without_answers_trains_views_and_says_so(site, mednet):
    load_tiny(site, kind="view")

    assert "no answers" in mednet("refresh", "--model", "item-knn").stderr
    assert [row["reason"] for row in feed(site, "Oncology-d0", "answer")] == ["fallback"] * 10


@pytest.mark.parametrize("words", [["update"], ["rollback"], ["recommend", "--all"], ["experts", "q"]])
def test_before_any_release_commands_point_to_refresh(mednet, words):
    assert "run `mednet refresh`" in mednet(*words, code=1).stderr


def test_a_new_site_gets_the_newest_questions_until_it_can_train_its_model(site, mednet, monkeypatch):
    assert "mednet import" in mednet("refresh", code=1).stderr
    load_tiny(site)
    events = sql(site, "DELETE FROM mednet.activity RETURNING doctor_id, question_id, kind, occurred_at")

    def first_after_asking(id, day, *words):
        insert(site, "questions", [{"id": id, "title": "Warfarin?", "created_at": f"2024-01-{day}"}])
        said = mednet("refresh", *words).stderr
        return feed(site, "Oncology-d0")[0]["id"], "newest questions first" in said

    assert first_after_asking("one", "02") == ("one", True)
    assert first_after_asking("two", "03", "--model", "newest") == ("two", False)
    assert "too young" in mednet("refresh", "--model", "item-knn", code=1).stderr
    assert mednet("update").stdout.startswith("Rescored")
    insert(site, "activity", [dict(zip(activity.c.keys(), event, strict=True)) for event in events])
    monkeypatch.setenv("MEDNET_MODEL", "item-knn")
    assert mednet("refresh").stdout.startswith("Release 3 (item-knn, trained)")


def test_the_demo_never_mixes_into_other_data(site, mednet, monkeypatch):
    insert(site, "doctors", [{"id": "real"}])

    assert "holds other data" in mednet("demo", code=1).stderr
    monkeypatch.setenv("MEDNET_POSTGRES_URL", site.postgres_url)
    assert "only on local servers" in mednet("demo", code=1).stderr
    assert sql(site, "SELECT id FROM mednet.doctors") == [("real",)]


def test_the_demo_trains_briefly_unless_the_user_chose_the_model_or_its_settings(tmp_path):
    def settings_file(**chosen):
        site = Site(Settings(home=tmp_path, **chosen))
        train_briefly(site)
        return site.settings.model_config_file

    assert HybridConfig(**read_settings(settings_file())).lists < HybridConfig().lists
    assert settings_file(model="popularity") is None
    assert settings_file(MEDNET_MODEL_CONFIG=tmp_path / "own.toml") == tmp_path / "own.toml"


MOST_READ = """
    SELECT title, specialty, d.id FROM mednet.activity a JOIN mednet.doctors d ON d.id = doctor_id
    JOIN mednet.questions q ON q.id = question_id WHERE kind = 'answer' AND d.routable AND d.status = 'active'
    ORDER BY count(*) OVER (PARTITION BY d.id) DESC, occurred_at DESC LIMIT 1
"""


def count(site, match):
    return site.graph.read(f"{match} RETURN count(*)")[0][0]


def assert_contract(site):
    served = {id for (id,) in sql(site, "SELECT id FROM mednet.doctors WHERE lower(status) <> 'deactivated'")}
    listed = "MATCH (d:Doctor)-[r:RECOMMENDED]->(q:Question)"
    lists = site.graph.read(
        f"{listed} WITH d, r ORDER BY r.rank "
        "RETURN d.id, r.task, collect(r.rank), collect([r.score, r.reason])"
    )
    assert {(doctor, task) for doctor, task, *_ in lists} == {
        (d, t) for d in served for t in ("view", "answer")
    }
    for _, _, ranks, entries in lists:
        assert ranks == list(range(1, len(ranks) + 1))
        assert all(0 < score <= 1 for score, _ in entries)
        by_model = [
            score for score, reason in entries if reason not in ("pinned", "followed", "wrote", "about")
        ]
        assert by_model == sorted(by_model, reverse=True)
    assert not count(
        site, f"{listed} WHERE q.status IN ['draft', 'removed'] OR (d)-[:AUTHORED|ANSWERED|DISMISSED]->(q)"
    )
    assert not count(site, f"{listed} WHERE r.task = 'view' AND (d)-[:VIEWED]->(q)")

    joined = {
        tuple(row)
        for row in site.graph.read("MATCH (d)-[:RECOMMENDED|ROUTED_TO]-(q:Question) RETURN d.id, q.id")
    }
    assert not joined & set(sql(site, "SELECT author_id, id FROM mednet.questions"))
    loads = site.graph.read("MATCH ()-[:ROUTED_TO]->(d) RETURN d.id, d.routable, count(*)")
    assert max(load for *_, load in loads) == 2
    assert all(routable and doctor in served for doctor, routable, _ in loads)

    assert count(site, f"{listed} WHERE r.reason_id IS NOT NULL") > 100
    for reason, pattern in WITNESSED.items():
        either = "MATCH (d:Doctor)-[r:RECOMMENDED|ROUTED_TO]-(q:Question)"
        untrue = f"{either} WHERE r.reason = '{reason}' AND NOT EXISTS {{ {pattern} }}"
        assert site.graph.read(f"{untrue} RETURN d.id, type(r), q.id, r.reason, r.reason_id") == []
