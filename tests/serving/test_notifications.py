"""What puts a row into the outbox, and what a reader then gets."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from mednet.etl.importers import import_path
from mednet.etl.routes import Scope, close_routes
from mednet.etl.sync.run import sync
from mednet.etl.sync.tables import frozen_tables
from mednet.schema.queries import query
from mednet.schema.tables import SITE_TABLES
from mednet.serving.mail.notifications import notifications_after
from mednet.serving.mail.pruning import prune_mail
from mednet.serving.mail.updates import updates_of
from mednet.serving.overrides import ask, withdraw
from mednet.store.sync import check_site, sync_site
from support.graphs import day, fill, joined
from support.rows import insert, sql

ANSWER = "INSERT INTO mednet.answers (id, question_id, doctor_id, created_at) VALUES "
EVENT = "INSERT INTO mednet.activity VALUES "


def read(site):
    with site.engine.begin() as connection:
        return notifications_after(connection, 0, 1000)


def told(site):
    return [(each.kind, each.doctor_id, each.question_id) for each in read(site)]


def request(site, question, doctor, referrer=None):
    with site.engine.begin() as connection:
        ask(connection, question, doctor, 7, referrer)


@pytest.mark.parametrize(
    ("writes", "times"),
    [
        ([f"{ANSWER} ('1', 'open', 'cy', now())"], 1),
        ([f"{ANSWER} ('1', 'open', NULL, now())"], 1),
        ([f"{EVENT} ('cy', 'open', 'answer', now())", f"{ANSWER} ('1', 'open', 'cy', now())"], 1),
        ([f"{ANSWER} ('1', 'open', 'cy', now())", f"{EVENT} ('cy', 'open', 'answer', now())"], 1),
        ([f"{ANSWER} ('1', 'open', 'cy', now()), ('2', 'open', 'cy', now())"], 2),
        ([f"{ANSWER} ('1', 'open', 'cy', now())", "UPDATE mednet.answers SET votes = 3"], 1),
        ([f"{ANSWER} ('1', 'open', 'cy', now() - interval '4 days')"], 0),
        ([f"{ANSWER} ('1', 'open', 'cy', 'infinity')"], 0),
        ([f"{EVENT} ('cy', 'open', 'comment', now())"], 0),
        ([f"{ANSWER} ('1', 'open', 'cy', now())", "DELETE FROM mednet.answers"], 0),
        (
            [
                f"{ANSWER} ('1', 'open', 'cy', now())",
                "INSERT INTO mednet.placements VALUES ('open', 'block')",
            ],
            0,
        ),
    ],
)
def test_the_asker_and_a_saver_hear_of_each_new_answer_once(site, writes, times):
    fill(site)
    for write in writes:
        sql(site, write)
    assert told(site) == [("answered", "ann", "open"), ("answered", "bob", "open")] * times


def test_nobody_hears_of_their_own_answer_or_learns_who_asked_anonymously(site):
    fill(site)
    sql(site, f"{ANSWER} ('1', 'open', 'bob', now()); {EVENT} ('ann', 'secret', 'save', now())")
    sql(site, f"{ANSWER} ('2', 'secret', 'bob', now())")
    assert told(site) == [("answered", "ann", "open")]

    sql(site, f"{ANSWER} ('3', 'secret', 'cy', now())")

    saver, author = (each.model_dump(exclude={"id"}) for each in read(site)[1:])
    assert saver["doctor_id"] == "ann" and saver | {"doctor_id": "bob"} == author
    with site.engine.begin() as connection:
        assert [each.reason for each in updates_of(connection, ["bob"], None)] == ["read"]


def test_a_first_import_and_a_reload_notify_nobody_but_a_later_answer_does(site, tmp_path):
    now = datetime.now(UTC)
    answers = f"id,question_id,created_at\n1,q,{now - timedelta(seconds=1)}\n"
    (tmp_path / "doctors.csv").write_text("id\nann\n")
    (tmp_path / "questions.csv").write_text("id,author_id,created_at\nq,ann,2020-01-01\n")
    (tmp_path / "answers.csv").write_text(f"{answers}ahead,q,{now + timedelta(hours=2)}\n")
    import_path(site.engine, tmp_path)
    assert told(site) == []

    (tmp_path / "answers.csv").write_text(f"{answers}2,q,{datetime.now(UTC)}\n")
    import_path(site.engine, tmp_path)
    sql(site, "TRUNCATE mednet.answers")
    import_path(site.engine, tmp_path)
    assert [each.answer_id for each in read(site)] == ["2"]


def test_the_end_of_a_request_is_told_without_the_title_of_a_question_that_has_gone(site):
    fill(site)
    request(site, "open", "cy")
    [asked] = read(site)
    assert asked.text == "You are asked to answer “Statins after eighty”. An editor asks you."

    sql(site, "DELETE FROM mednet.questions WHERE id = 'open'")

    [ended] = read(site)
    assert (ended.kind, ended.outcome, ended.title) == (
        "ended",
        "closed",
        None,
    ) and "Statins" not in ended.text


def test_no_cursor_moves_between_a_truncate_and_its_reload(site):
    fill(site)
    request(site, "open", "cy")
    request(site, "quiet", "cy")
    with site.engine.begin() as connection:
        withdraw(connection, "quiet", "cy")
    before = told(site)

    truncate = f"TRUNCATE {', '.join(table.fullname for table in SITE_TABLES[:8])}"
    sql(site, truncate)
    insert(site, "doctors", [{"id": "cy"}])  # the `ended` alone would now carry a cursor past both `asked`
    assert told(site) == []
    sql(site, truncate)
    fill(site)
    assert told(site) == before and len(before) == 3


def test_erasure_and_time_take_notifications_and_digests_away(site, mednet):
    fill(site)
    request(site, "quiet", "ann")
    request(site, "quiet", "cy", referrer="ann")
    digest = {"number": 1, "send_id": "1", "request_id": "1", "entries": []}
    insert(site, "digests", [digest | {"doctor_id": id} for id in ("ann", "bob")])
    assert read(site)[-1].text.endswith("Referred to you by Ann.")

    mednet("erase", "ann", "--yes")

    prune_mail(site)
    left = "SELECT doctor_id FROM mednet.notifications UNION ALL SELECT doctor_id FROM mednet.digests"
    assert sql(site, left) == [("cy",), ("bob",)] and read(site)[0].text.endswith("by another doctor.")
    sql(site, "UPDATE mednet.notifications SET created_at = :at", at=day(0))
    sql(site, "UPDATE mednet.digests SET made_at = :at", at=day(0))
    prune_mail(site)
    assert sql(site, left) == []


def test_a_sync_outlasts_an_app_that_ends_the_same_route_meanwhile(site):
    fill(site)
    for doctor in ("cy", "bob"):
        request(site, "quiet", doctor)
    sync_site(site)
    sql(site, f"{EVENT} ('cy', 'quiet', 'dismiss', now()), ('bob', 'quiet', 'dismiss', now())")

    with frozen_tables(site.engine, site.progress) as tables:
        tables.log()
        with site.engine.begin() as connection:
            close_routes(connection, Scope(doctors=["cy"]))
        sync(tables, site.graph, 20)

    assert [each for each in told(site) if each[0] == "ended"] == [
        ("ended", id, "quiet") for id in ("cy", "bob")
    ]
    sync_site(site)
    assert joined(site, "ROUTED_TO") == [] and not check_site(site).counts
    with site.engine.begin() as connection:
        assert not withdraw(connection, "quiet", "cy")


def test_updates_agree_with_a_plain_loop_in_postgres_and_in_the_graph(site):
    dice, doctors, questions = random.Random(0), list("abcdefgh"), [f"q{n}" for n in range(16)]
    statuses = {id: dice.choice(["published"] * 4 + ["closed", "removed"]) for id in questions}
    authors = {id: dice.choice(doctors) for id in questions}
    kinds = ["view"] * 5 + ["answer"] * 3 + ["save", "comment", "dismiss"]
    events = [
        (dice.choice(doctors), dice.choice(questions), dice.choice(kinds), day(n)) for n in range(1, 150)
    ]
    insert(site, "doctors", [{"id": id, "status": "banned" if id == "a" else "active"} for id in doctors])
    asked = [{"id": id, "status": statuses[id], "author_id": authors[id]} for id in questions]
    insert(site, "questions", [each | {"created_at": day(0)} for each in asked])
    columns = "doctor_id", "question_id", "kind", "occurred_at"
    insert(site, "activity", [dict(zip(columns, each, strict=True)) for each in events])
    insert(site, "question_topics", [{"question_id": id, "topic": "gout"} for id in questions[::2]])
    insert(site, "doctor_topics", [{"doctor_id": "b", "topic": "gout", "stance": "mute"}])
    insert(site, "placements", [{"question_id": "q1", "action": "block"}])
    sync_site(site)

    def expected(doctor):
        for id in questions:
            own = {(kind, at) for who, each, kind, at in events if (who, each) == (doctor, id)}
            own |= {("ask", day(0))} if authors[id] == doctor else set()
            done = {kind for kind, _ in own}
            answers = [
                at for who, each, kind, at in events if (each, kind) == (id, "answer") and who != doctor
            ]
            is_muted = doctor == "b" and id in questions[::2]
            is_barred = (
                doctor == "a" or id == "q1" or statuses[id] == "removed" or is_muted or "dismiss" in done
            )
            if own and answers and max(answers) > max(at for _, at in own) and not is_barred:
                yield max(answers), id, "asked" if "ask" in done else "saved" if "save" in done else "read"

    for doctor in doctors:
        with site.engine.begin() as connection:
            in_postgres = [
                (each.answered_at, each.id, each.reason) for each in updates_of(connection, [doctor], None)
            ]
        rows = site.graph.read(query("updates"), doctor=doctor, k=99)
        in_graph = [(row["answered_at"].to_native(), row["id"], row["reason"]) for row in rows]
        assert in_postgres == in_graph == sorted(expected(doctor), reverse=True)
    assert {reason for doctor in doctors for *_, reason in expected(doctor)} == {"asked", "saved", "read"}
