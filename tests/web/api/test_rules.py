"""No path gives a forbidden question, whatever the site, its doctors and its editors do."""

import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

from mednet.schema.queries import query
from mednet.serving.online.filtering import eligible
from mednet.serving.online.pages import Cursor, FeedQuery
from mednet.serving.online.stored import stored_feed
from support.homes import run_in_process as mednet
from support.rows import insert, sql

RELEASED_FEED = (Path(__file__).parents[2] / "released/a24b98b/queries/feed.cypher").read_text()
TASKS = ("view", "answer")
GROUPS = ("Rules board", "Rules ward")
RULED_OUT_BY = {
    "view": ("view", "answer", "save", "dismiss"),
    "answer": ("answer", "dismiss"),
    "news": ("dismiss",),
    "earlier": (),
}


def forbidden(site, doctor, task):
    """Worked out from the tables, in plain Python. News may be of what the doctor asked or opened, and
    what was meant for them earlier need only be visible.
    """
    [(specialty,)] = sql(site, "SELECT specialty FROM mednet.doctors WHERE id = :id", id=doctor)
    now, statuses = datetime.now(UTC), ("published", "closed") if task != "answer" else ("published",)
    stances = dict(
        sql(site, "SELECT topic, stance FROM mednet.doctor_topics WHERE doctor_id = :id", id=doctor)
    )
    acts = sql(site, "SELECT question_id, kind FROM mednet.activity WHERE doctor_id = :id", id=doctor)
    questions = sql(site, "SELECT id, status, author_id, audience FROM mednet.questions")
    groups = [name for id, name in sql(site, "TABLE mednet.doctor_groups") if id == doctor]
    muted = {id for id, topic in sql(site, "TABLE mednet.question_topics") if stances.get(topic) == "mute"}
    return {
        *(
            id
            for id, status, author, audience in questions
            if status not in statuses
            or (author == doctor and task in TASKS)
            or audience not in (None, *groups)
        ),
        *(id for id, kind in acts if kind in RULED_OUT_BY[task]),
        *(muted if task != "earlier" else ()),
        *(
            id
            for id, action, audience, start, end in sql(site, "TABLE mednet.placements")
            if action == "block"
            and audience in (None, specialty)
            and (start or now) <= now < (end or now + timedelta(1))
        ),
    }


def meddle(site, api, dice, doctor, question):
    """With a question that the doctor has just been offered."""
    topics = [
        topic
        for (topic,) in sql(
            site, "SELECT topic FROM mednet.question_topics WHERE question_id = :id", id=question
        )
    ]
    topic, audience = dice.choice(sorted(topics) or ["gout"]), dice.choice([None, "Rules A", "Rules B"])
    event = {
        "doctor_id": doctor,
        "question_id": question,
        "kind": dice.choice(["view", "answer", "save", "dismiss"]),
    }
    placed = {"question_id": question, "specialty": audience}
    acts = [
        lambda: api.call("POST", "events", json=[event]),
        lambda: api.call("PUT", "doctors", doctor, "topics", topic, json={"stance": "follow"}),
        lambda: api.call("PUT", "doctors", doctor, "topics", topic, json={"stance": "mute"}),
        lambda: api.call("PUT", "doctors", doctor, json={"specialty": audience}),
        lambda: api.call("PUT", "questions", question, json={"status": dice.choice(["closed", "removed"])}),
        lambda: api.call("PUT", "questions", question, json={"author_id": doctor, "is_anonymous": True}),
        lambda: api.call("PUT", "questions", question, json={"topics": [*topics, "gout"]}),
        lambda: api.call("PUT", "questions", question, json={"audience": dice.choice(GROUPS)}),
        lambda: api.call("PUT", "doctors", doctor, json={"groups": dice.sample(GROUPS, 1)}),
        lambda: api.call("DELETE", "events", **event | {"kind": "view"}, status=204),
        lambda: insert(site, "placements", [placed | {"action": "block"}]),
        lambda: insert(site, "placements", [placed | {"action": "pin"}]),
    ]
    for act in dice.sample(acts, 2):
        act()


def over_http(site, api, doctor, task, question):
    page = api.page(doctor, task=task, limit=30)
    found = {
        "feed": [item["id"] for item in page["items"]],
        "second page": api.feed(doctor, task=task, limit=30, cursor=page["next_cursor"]),
    }
    stored = [item.id for item in stored_feed(site.graph, FeedQuery(doctor, task, 20, Cursor(), ())).items]
    with site.engine.connect() as connection:
        found["without a model"] = eligible(connection, task, doctor, stored)
    found["answered"] = api.feed(doctor, task=task, limit=30, answered=True)
    if task == "view":
        return found | {"related": api.ids("questions", question, "related", doctor=doctor, limit=30)}
    return found | {"requests": api.ids("doctors", doctor, "requests")}


def by_mail(api, doctor, send_id, after):
    """For each kind of rule. Only the first send is ever asked for again."""

    def digest(send_id):
        send = {"send_id": send_id, "doctors": [doctor], "limit": 12}
        return api.call("POST", "digests", json=send)["items"][0]["items"]

    told = api.call("GET", "notifications", limit=1000, after=after)["items"]
    repeated, new = digest("rules"), digest(send_id)
    return {
        "view": {"digest": [item["id"] for item in new if item["score"] is not None]},
        "news": {
            "updates": api.ids("doctors", doctor, "updates"),
            "digest's news": [item["id"] for item in new if item["score"] is None],
        },
        "earlier": {
            "repeated digest": [item["id"] for item in repeated],
            "notifications": [
                each["question_id"]
                for each in told
                if each["doctor_id"] == doctor and (each["kind"] != "ended" or each["title"])
            ],
        },
    }


def in_the_graph(site, doctor, task):
    queries = {"released": RELEASED_FEED, **{name: query(name) for name in ("feed", "fresh_feed")}}
    queries |= {"requests": query("open_requests")} if task == "answer" else {}
    return {
        name: [row["id"] for row in site.graph.read(text, doctor=doctor, task=task, k=99)]
        for name, text in queries.items()
    }


def test_across_follows_blocks_groups_paging_and_a_rollback(api, live):
    dice, doctors, checked = random.Random(0), ["rules 1", "rules 2"], dict[str, int]()
    insert(live, "doctors", [{"id": id, "specialty": "Rules A"} for id in doctors])

    asked, later = [f"asked {n}" for n in range(12)], datetime.now(UTC) + timedelta(1)
    saved, long_ago = [f"saved {n}" for n in range(8)], datetime(2001, 1, 1, tzinfo=UTC)
    insert(live, "questions", [{"id": id, "title": id, "created_at": long_ago} for id in asked + saved])
    api.call(
        "POST",
        "events",
        json=[{"doctor_id": d, "question_id": q, "kind": "save"} for d in doctors for q in saved],
    )
    after = api.call("GET", "notifications", limit=1000)["next_cursor"]
    routes = [{"doctor_id": d, "question_id": q, "expires_at": later} for d in doctors for q in asked]
    insert(live, "routes", routes)

    def check(paths, doctor, task):
        barred = forbidden(live, doctor, task)
        for name, ids in paths.items():
            assert not barred & set(ids), (name, doctor, task)
            checked[name] = checked.get(name, 0) + len(ids)

    for job in ("update", "rollback"):
        mednet(job)
        release = sql(live, "SELECT max(id) FROM mednet.releases")[0][0]
        assert api.page(doctors[0], fresh=True)["release"] == release
        for turn in range(3):
            for _ in range(3):
                doctor, task = dice.choice(doctors), dice.choice(TASKS)
                question = dice.choice(api.feed(doctor, task=task, limit=4))
                meddle(live, api, dice, doctor, question)
                if task == "answer":
                    meddle(live, api, dice, doctor, dice.choice(asked))
                check(over_http(live, api, doctor, task, question), doctor, task)
                meddle(live, api, dice, doctor, dice.choice(saved))
            for id in saved:
                api.call("PUT", "answers", f"{id} {job} {turn}", json={"question_id": id, "doctor_id": "d1"})
            for kind, paths in by_mail(api, doctor, f"{job} {turn}", after).items():
                check(paths, doctor, kind)
            mednet("sync")
            for doctor in doctors:
                for task in TASKS:
                    check(in_the_graph(live, doctor, task), doctor, task)
                rows = live.graph.read(query("updates"), doctor=doctor, k=99)
                check({"updates.cypher": [row["id"] for row in rows]}, doctor, "news")

    assert all(checked.values()), checked
    sql(live, "UPDATE mednet.questions SET audience = NULL WHERE audience LIKE 'Rules %'")
