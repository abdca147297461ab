"""No outsider gets an id, a title or a word of a closed question, while doctors join and leave groups.

Each case has a secret in its id, title, body, topic and answer. Whole replies are searched for it.
"""

import json
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from api_faults import stopped

from mednet.schema.queries import query
from mednet.store.servers.control import local_servers
from support.api import path
from support.homes import run_in_process as mednet
from support.rows import insert, sql
from support.sites import newest_event

GROUPS = ["tumour board", "Tumour board", "ward 7/B, 100%", "*"]
DOCTORS = [f"member {n}" for n in range(4)]
CASES = {f"case qx{letter * 3}z": f"qx{letter * 3}z" for letter in "abcdefghijkl"}  # ids, with their secrets
SUBJECT = "Pemphigoid blisters after pembrolizumab"
COPIES = sorted((Path(__file__).parents[2] / "released").glob("*/queries/[a-z]*.cypher"))
SHIPPED = ("feed", "fresh_feed", "related", "experts", "open_requests", "updates")
QUERIES = [*((file.stem, file.read_text()) for file in COPIES), *((name, query(name)) for name in SHIPPED)]
SUGGESTED = "MATCH (:SiteList)-[r:SUGGESTS]->(q) RETURN q.id, r.reason_id"
# As the released manual has it, but without a limit.
TITLES = (
    "CALL db.index.fulltext.queryNodes('question_titles', 'pemphigoid') YIELD node RETURN node.id, node.title"
)


class Hospital:
    """Changes the site at random, and knows in plain Python who may see what."""

    def __init__(self, site, api):
        self.site, self.api, self.dice = site, api, random.Random(0)
        self.audiences, self.groups = dict.fromkeys(CASES), {doctor: set() for doctor in DOCTORS}
        self.reached = Counter()  # for each path, the closed questions that it gave to members

    def meddle(self, steps):
        for _ in range(steps):
            is_http = self.dice.random() < 0.5
            self.close(self.dice.choice([*CASES]), self.dice.choice([None, *GROUPS]), is_http)
            self.enrol(self.dice.choice(DOCTORS), self.dice.sample(GROUPS, self.dice.randrange(4)), is_http)

    def close(self, id, audience, is_http=True):
        self.audiences[id] = audience
        if is_http:
            self.api.call("PUT", "questions", id, json={"audience": audience})
        else:
            sql(
                self.site, "UPDATE mednet.questions SET audience = :name WHERE id = :id", id=id, name=audience
            )

    def enrol(self, doctor, groups, is_http=True):
        self.groups[doctor] = set(groups)
        if is_http:
            self.api.call("PUT", "doctors", doctor, json={"groups": groups})
        else:
            sql(self.site, "DELETE FROM mednet.doctor_groups WHERE doctor_id = :id", id=doctor)
            insert(self.site, "doctor_groups", [{"doctor_id": doctor, "name": name} for name in groups])

    def may_see(self, doctor, id):
        return self.audiences[id] in (None, *self.groups.get(doctor, ()))

    def check(self, name, doctor, reply):
        text = json.dumps(reply, default=str).lower()
        for id in (id for id, secret in CASES.items() if secret in text):
            assert self.may_see(doctor, id), (name, doctor, id, reply)
            self.reached[name] += self.audiences[id] is not None

    def check_related(self, name, doctor, id, items):
        assert self.may_see(doctor, id) or not items, (name, doctor, id)
        self.check(name, doctor, items)

    def check_experts(self, name, id, items):
        """Others read why they were chosen."""
        assert all(self.may_see(item["id"], id) for item in items), (name, id, items)
        self.reached[name] += bool(self.audiences[id] and items)
        self.check(name, None, items)


@pytest.fixture(scope="module")
def hospital(live, api):
    """The doctors have saved or answered some cases, and been asked others, while all were open."""
    now, ids, hospital = newest_event(live), list(CASES), Hospital(live, api)
    insert(live, "doctors", [{"id": id, "about": SUBJECT, "max_requests": 20} for id in DOCTORS])
    for id, secret in CASES.items():
        texts = {
            "title": f"{SUBJECT} {secret}",
            "body": f"Blisters on {secret}.",
            "created_at": now.isoformat(),
        }
        api.call("PUT", "questions", id, json=texts | {"topics": ["blisters", secret]})
    for doctor, answered in zip(DOCTORS, ids, strict=False):
        answer = {"question_id": answered, "doctor_id": doctor, "body": f"Steroids for {CASES[answered]}"}
        api.call("PUT", "answers", answered, json=answer | {"created_at": now.isoformat()})
        saved = {"doctor_id": doctor, "question_id": ids[4], "kind": "save", "occurred_at": now}
        insert(live, "activity", [saved, saved | {"question_id": ids[5]}])
    insert(live, "placements", [{"question_id": id, "action": "pin"} for id in ids[6:8]])
    hospital.first_notice = api.call("GET", "notifications", limit=1000)["next_cursor"]
    asked = {"expires_at": datetime.now(UTC) + timedelta(1), "reason": "answered_similar"}
    pairs = [(doctor, own, id) for doctor, own in zip(DOCTORS, ids, strict=False) for id in ids[6:]]
    insert(
        live, "routes", [asked | {"doctor_id": d, "reason_id": own, "question_id": q} for d, own, q in pairs]
    )
    for id in ids[4:6]:
        api.call("PUT", "answers", id, json={"question_id": id, "doctor_id": "d1", "body": CASES[id]})
    mednet("update")
    yield hospital
    sql(live, "DELETE FROM mednet.questions WHERE id = ANY (:ids)", ids=ids)
    sql(live, "DELETE FROM mednet.doctors WHERE id = ANY (:ids)", ids=DOCTORS)
    mednet("sync")


def over_http(hospital, state=""):
    """At once, since each may wait for a database. In an outage, a refusal gives nothing away either."""

    def get(*parts, json=None, **query):
        query = {name: value for name, value in query.items() if value}
        reply = hospital.api.request("POST" if json else "GET", path(*parts), params=query, json=json)
        assert reply.status_code in (200, 503), reply.text
        return reply.json() if reply.is_success else {"items": []}

    def feed(doctor, task):
        page = get("doctors", doctor, "feed", task=task, limit=100, record="false")
        hospital.check(f"{page.get('source')} feed{state}", doctor, page)
        hospital.reached[f"any {page.get('source')} feed{state}"] += bool(page["items"])

    def search(doctor, words):
        hospital.check(f"search{state}", doctor, get("search", q=words, doctor=doctor, limit=50))

    def similar(doctor):
        typed = {"text": SUBJECT, "limit": 50, "doctor": doctor}
        hospital.check(f"similar{state}", doctor, get("similar", json=typed))

    def related(doctor, id):
        items = get("questions", id, "related", doctor=doctor, limit=50)["items"]
        hospital.check_related(f"related{state}", doctor, id, items)

    def experts(id, by):
        hospital.check_experts(f"by {by}{state}", id, get("questions", id, "experts", by=by)["items"])

    doctors, (case, other) = hospital.dice.sample(DOCTORS, 2), hospital.dice.sample([*CASES][6:], 2)
    calls = [(feed, doctor, task) for doctor in [*DOCTORS, "stranger"] for task in ("view", "answer")]
    for doctor in *doctors, None:
        calls += [(search, doctor, "blisters"), (similar, doctor), (related, doctor, case)]
    calls += [(search, None, CASES[other][:-1]), (related, None, other)]
    if "model" not in state:  # for which this would wait
        calls += [(experts, case, "chance")]
    if not state:
        calls += [(experts, other, "chance"), (experts, case, "knowledge"), (experts, other, "knowledge")]
    with ThreadPoolExecutor(len(calls) if state else 1) as pool:
        list(pool.map(lambda call: call[0](*call[1:]), calls))


def by_mail(hospital, send_id):
    api = hospital.api
    for doctor in DOCTORS:
        for name in ("requests", "updates"):
            hospital.check(name, doctor, api.call("GET", "doctors", doctor, name))
    for each in api.call("GET", "notifications", limit=1000, after=hospital.first_notice)["items"]:
        hospital.check(f"{each['kind']} notification", each["doctor_id"], each)
    sql(hospital.site, "DELETE FROM mednet.impressions WHERE doctor_id = ANY (:ids)", ids=DOCTORS)
    for name, id in ("repeated digest", "groups"), ("digest", send_id):
        for digest in api.call("POST", "digests", json={"send_id": id, "doctors": DOCTORS, "limit": 3})[
            "items"
        ]:
            hospital.check(name, digest["doctor_id"], digest)
    for id in list(CASES)[6:]:
        routes = api.call("GET", "questions", id, "routes")["items"]
        asked = [{"id": each["doctor_id"], **each} for each in routes if each["outcome"] is None]
        hospital.check_experts("routes", id, [each | {"question_id": None} for each in asked])
        for outsider in [doctor for doctor in DOCTORS if not hospital.may_see(doctor, id)][:1]:
            api.call("POST", "questions", id, "routes", json={"doctor_id": outsider}, status=422)
    hospital.check("who knows", None, api.call("POST", "experts", json={"text": SUBJECT}))


def in_the_graph(hospital):
    def read(text, **parameters):
        return [dict(row) for row in hospital.site.graph.read(text, k=99, **parameters)]

    for name, text in QUERIES:
        for id in CASES if "$question" in text else ():
            if name == "experts":
                hospital.check_experts("experts.cypher", id, read(text, question=id))
            else:
                hospital.check_related("related.cypher", None, id, read(text, question=id))
        for doctor in [*DOCTORS, "d1", "stranger"] if "$question" not in text else ():
            for task in "view", "answer":
                hospital.check(f"{name}.cypher", doctor, read(text, doctor=doctor, task=task))
    hospital.check("the site's list", None, read(SUGGESTED))
    indexed = {row["node.id"] for row in read(TITLES)} & CASES.keys()
    assert indexed == {id for id in CASES if hospital.may_see(None, id)}


def test_on_every_path_and_in_every_released_query(hospital):
    for turn in range(3):
        for _ in range(2):
            hospital.meddle(4)
            over_http(hospital)
            by_mail(hospital, f"groups {hospital.dice.random()}")
        mednet("sync")
        in_the_graph(hospital)
        if turn < 2:
            mednet("update")
            in_the_graph(hospital)

    for_members = [
        *("live feed", "search", "similar", "related", "by chance", "by knowledge", "routes", "requests"),
        *("updates", "asked notification", "digest", "repeated digest"),
        *(f"{name}.cypher" for name in SHIPPED if name != "related"),
    ]
    assert [name for name in for_members if not hospital.reached[name]] == []
    printed = mednet("search", "blisters").stdout + mednet("related", *CASES, "--format", "csv").stdout
    assert "qx" in printed
    hospital.check("commands", None, printed)


@contextmanager
def without(hospital, *parts):
    processes = {name: server.process() for name, server in local_servers(hospital.site).items()}
    processes["ranker"] = max(hospital.api.process.children(), key=lambda child: child.memory_info().rss)
    with ExitStack() as stack:
        for part in parts:
            stack.enter_context(stopped(processes[part]))
        yield


def test_with_each_database_down_and_a_model_that_has_not_heard(hospital):
    def shut_out_those_who_had_it():
        """The stored lists and the model then have much that they may not give."""
        for id in list(CASES)[::2]:
            hospital.close(id, "another board")
        for doctor in DOCTORS[:2]:
            hospital.enrol(doctor, [])

    for doctor in DOCTORS:
        hospital.enrol(doctor, GROUPS)
    for number, id in enumerate(CASES):
        hospital.close(id, GROUPS[0] if number % 4 else None)
    mednet("update")
    hospital.api.page(DOCTORS[0], fresh=True)
    with ExitStack() as postgres:
        with without(hospital, "ranker"):
            shut_out_those_who_had_it()
            over_http(hospital, " without a model")
            with without(hospital, "neo4j"):
                over_http(hospital, " without a model or Neo4j")
            postgres.enter_context(without(hospital, "postgres"))
            over_http(hospital, " without a model or Postgres")
        hospital.api.page(DOCTORS[0])
        over_http(hospital, " without Postgres")
    with without(hospital, "neo4j"):
        hospital.meddle(4)
        over_http(hospital, " without Neo4j")
        by_mail(hospital, "groups without Neo4j")

    answered = [
        *("published feed without a model", "any trending feed without a model or Neo4j"),
        *("any published feed without a model or Postgres", "live feed without Postgres"),
        *("live feed without Neo4j", "search without Neo4j"),
    ]
    assert [name for name in answered if not hospital.reached[name]] == []
