"""Ranking, publishing, routing and the queries that apps copy all agree on who may be shown what."""

import re
import unicodedata
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from mednet.etl.export import export_graph
from mednet.etl.publish import publish_site_list
from mednet.etl.publish.queries import INELIGIBLE, RULES
from mednet.etl.rules import IS_SERVED
from mednet.gnn.data.relations import TASKS
from mednet.gnn.data.rules import OPEN_STATUSES
from mednet.gnn.state.eligibility import Eligibility
from mednet.gnn.state.state import state_of
from mednet.schema.queries import query
from mednet.schema.tables import ACTIVITY_KINDS, QUESTION_STATUSES
from mednet.serving.online.filtering import eligible
from mednet.store.sync import sync_site
from support.graphs import day, event, experts, joined, route, site_rows
from support.rows import insert

TURKISH = "İç Hastalıkları"  # noqa: RUF001
BARRED = ("banned", "suspended", "deleted", "disabled", "deceased")
DOCTORS = [
    {"id": "active"},
    {"id": "away", "status": "on leave", "specialty": "Oncology"},
    {"id": "gone", "status": "DeActivated"},
    *({"id": status, "status": f"{status.upper()} "} for status in BARRED),
    {"id": "private", "routable": False},
]
JOIN_EVERY_PAIR = """
MATCH (d:Doctor), (q:Question)
CREATE (d)-[:RECOMMENDED {task: 'view', rank: 1}]->(q), (d)-[:RECOMMENDED {task: 'answer', rank: 1}]->(q),
       (q)-[:ROUTED_TO {expires_at: $tomorrow}]->(d)"""


def fill_with_every_case(site):
    """A question for each status and each thing that the doctor `active` can have done to it."""
    insert(site, "doctors", DOCTORS)
    for status, act in product(QUESTION_STATUSES, [*ACTIVITY_KINDS, "ask", "nothing"]):
        id, author = f"{status} {act}", "active" if act == "ask" else None
        insert(site, "questions", [{"id": id, "status": status, "author_id": author, "created_at": day(1)}])
        insert(site, "activity", [event("active", id, act)] if act in ACTIVITY_KINDS else [])
    steered = ("muted", "blocked", "blocked for some", "blocked once", "blocked later")
    insert(site, "questions", [{"id": id, "created_at": day(1)} for id in steered])
    insert(site, "question_topics", [{"question_id": "muted", "topic": "gout"}])
    insert(site, "doctor_topics", [{"doctor_id": "active", "topic": "gout", "stance": "mute"}])
    blocks = [{}, {"specialty": "ONCOLOGY"}, {"ends_at": day(2)}, {"starts_at": day(10**5)}]
    insert(
        site,
        "placements",
        [
            {"question_id": id, "action": "block", **more}
            for id, more in zip(steered[1:], blocks, strict=True)
        ],
    )
    audiences = {"for the board": "board", "for nobody": "*", "for a namesake": "Board", "for all": ""}
    insert(
        site, "questions", [{"id": id, "audience": a, "created_at": day(1)} for id, a in audiences.items()]
    )
    insert(site, "doctor_groups", [{"doctor_id": "away", "name": name} for name in ("board", "ward")])
    sync_site(site)
    site.graph.write(JOIN_EVERY_PAIR, tomorrow=datetime.now(UTC) + timedelta(days=1))


def allowed_pairs(snapshot, task):
    everything = sp.csr_array(np.ones((len(snapshot.doctors), len(snapshot.questions))))
    doctors, questions = Eligibility(state_of(snapshot)).allowed(task, everything).nonzero()
    return set(zip(snapshot.doctors.index[doctors], snapshot.questions.index[questions], strict=True))


def test_every_path_allows_the_same_pairs(site):
    fill_with_every_case(site)
    snapshot = export_graph(site.graph)
    doctors, questions = snapshot.doctors.index, snapshot.questions.index

    def rows(name, **parameters):
        return [row["id"] for row in site.graph.read(query(name), **parameters)]

    for task in TASKS:
        allowed = allowed_pairs(snapshot, task)
        assert {doctor for doctor, _ in allowed} == {"active", "away", "private"}
        for name in ("feed", "fresh_feed"):
            assert {(d, q) for d in doctors for q in rows(name, doctor=d, task=task, k=99)} == allowed
        with site.engine.connect() as connection:
            assert {(d, q) for d in doctors for q in eligible(connection, task, d, questions)} == allowed
        for q in questions:
            [(dropped,)] = site.graph.read(INELIGIBLE, rows=[["active", task, q, 0]], rules=RULES)
            assert bool(dropped) == (("active", q) not in allowed), (task, q)
    routable = {
        (d, q) for d, q in allowed_pairs(snapshot, "answer") if d != "private" and q != "published answer"
    }
    assert len(routable) == 19
    assert {pair for pair in routable if pair[1].startswith("for ")} == {
        *product(["active", "away"], ["for all"]),
        ("away", "for the board"),
    }
    assert {(d, q) for d in doctors for q in rows("open_requests", doctor=d)} == routable
    assert {(d, q) for q in questions for d in rows("experts", question=q)} == routable
    site.graph.write("MATCH ()-[r:ROUTED_TO]->() DELETE r")
    route(site, experts(*product(questions, doctors)))
    assert set(joined(site, "ROUTED_TO")) == routable

    site.graph.write("MATCH ()-[r:RECOMMENDED]->() DELETE r")
    publish_site_list(site.graph, site_rows(view=questions, answer=questions), 1, day(0))
    for task in TASKS:
        served = {(d, q) for d in doctors for q in rows("fresh_feed", doctor=d, task=task, k=99)}
        assert served == allowed_pairs(snapshot, task) - {("away", "for the board")}


def test_every_path_matches_a_block_to_the_same_specialties(site):
    spellings = {  # of a block, and of the doctors whom it reaches
        "Cardiology ": ["Cardiology ", "cardiology", "\xa0CARDIOLOGY"],
        TURKISH: [TURKISH, f"i{TURKISH[1:]}", TURKISH.upper(), unicodedata.normalize("NFD", TURKISH)],
        "ΠΑΘΟΛΟΓΟΣ": ["παθολογος"],
        "Gefäßchirurgie\n": ["GEFÄSSCHIRURGIE"],
    }
    doctors = [each for theirs in spellings.values() for each in theirs]
    insert(site, "doctors", [{"id": "none"}, *({"id": each, "specialty": each} for each in doctors)])
    insert(site, "questions", [{"id": each, "created_at": day(1)} for each in spellings])
    insert(
        site,
        "placements",
        [{"question_id": each, "action": "block", "specialty": each} for each in spellings],
    )
    sync_site(site)
    site.graph.write(JOIN_EVERY_PAIR, tomorrow=datetime.now(UTC) + timedelta(days=1))
    expected = {(d, q) for d in ["none", *doctors] for q in spellings if d not in spellings[q]}

    def found(questions_of):
        return {(d, q) for d in ["none", *doctors] for q in questions_of(d)}

    assert allowed_pairs(export_graph(site.graph), "view") == expected
    with site.engine.connect() as connection:
        assert found(lambda d: eligible(connection, "view", d, list(spellings))) == expected
    for text in map(query, ("feed", "fresh_feed", "open_requests")):
        read = partial(site.graph.read, text, task="view", k=99)
        assert found(lambda d, read=read: [row["id"] for row in read(doctor=d)]) == expected
    sync_site(site, full=True)
    assert set(joined(site, "RECOMMENDED")) == expected


def test_the_queries_for_browser_spell_the_rules_as_they_are_declared():
    files = (Path(__file__).parents[2] / "schema/browser/queries").glob("*.cypher")
    text = "\n".join(file.read_text() for file in files)

    assert text.count("deactivated") == " ".join(text.split()).count(IS_SERVED) > 0
    assert set(re.findall(r"status IN (\[.*?\])", text)) == {str(list(OPEN_STATUSES["view"]))}
