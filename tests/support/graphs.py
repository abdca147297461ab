"""A small site with awkward text, and the graph that any site should have, worked out in plain Python."""

from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta

import pandas as pd

from mednet.gnn.data.lists import EXPERT_COLUMNS, LIST_COLUMNS, Lists
from mednet.schema.tables import SITE_TABLES
from mednet.serving.routing import record_routes
from mednet.store.sync import sync_site
from support.rows import insert

AWKWARD = " \"Why\" 'not'; {a}, $b\\ %s :c `d`) DETACH DELETE n //\r\n[bold]<i>=1+1\t\x1f é😀 \\"
TYPES = {
    "view": "VIEWED",
    "answer": "ANSWERED",
    "comment": "COMMENTED",
    "save": "SAVED",
    "dismiss": "DISMISSED",
}
STANCES = {"follow": "FOLLOWS", "mute": "MUTED"}


def day(number):
    return datetime(2024, 1, 1, tzinfo=UTC) + timedelta(days=number)


def event(doctor, question, kind="view", at=10):
    return {"doctor_id": doctor, "question_id": question, "kind": kind, "occurred_at": day(at)}


def fill(site):
    """Ann asked `open`, which nobody has answered; Bob asked `secret` anonymously."""
    before_1970 = datetime(1969, 12, 31, 23, 59, 58, 250001, UTC)
    tables = {
        "doctors": [
            {"id": "ann", "name": "Ann", "specialty": "Cardiology", "joined_at": day(0.123456789)},
            {"id": "bob", "name": "", "specialty": "Oncology", "subspecialty": "Breast", "is_expert": True},
            {"id": "007", "routable": False, "joined_at": before_1970},
            {"id": "cy", "orcid": "0000-0002-1825-0097", "about": "Porphyria"},
            {"id": AWKWARD, "name": AWKWARD, "status": "away"},
        ],
        "questions": [
            {"id": "open", "title": "Statins after eighty", "author_id": "ann", "created_at": day(1)},
            {"id": "secret", "author_id": "bob", "is_anonymous": True, "created_at": day(2)},
            {"id": "closed", "status": "closed", "author_id": "007", "created_at": day(3)},
            {"id": "quiet", "created_at": day(4)},
            {"id": AWKWARD, "title": AWKWARD, "body": AWKWARD, "created_at": day(5)},
        ],
        "question_topics": [
            {"question_id": question, "topic": topic}
            for question, topic in [
                ("open", "lipids"),
                ("secret", "lipids"),
                ("closed", "\uff5e"),
                (AWKWARD, "😀"),
                (AWKWARD, AWKWARD),
            ]
        ],
        "question_keywords": [
            {"question_id": "open", "keyword": word} for word in ("statin", "Age", AWKWARD)
        ],
        "publications": [
            {"id": "doi:1", "title": AWKWARD, "published_at": day(-400)},
            {"id": "1e5"},
            {"id": "NA", "abstract": "Withdrawn.", "keywords": "Fraud", "is_retracted": True},
        ],
        "publication_authors": [
            {"publication_id": paper, "doctor_id": doctor}
            for paper, doctor in [("doi:1", "ann"), ("doi:1", "bob"), ("1e5", AWKWARD)]
        ],
        "citations": [
            {"question_id": "open", "publication_id": "doi:1"},
            {"question_id": "secret", "publication_id": "1e5", "cited_at": day(9)},
        ],
        "activity": [
            event("bob", "open", at=6),
            event("bob", "open", at=7),
            event("bob", "open", "save", at=8),
            event("bob", "secret", "comment"),
            event("ann", "secret"),
            event("ann", "closed", "answer", at=11),
            event("007", "quiet", "dismiss", at=-5),
            event(AWKWARD, AWKWARD, "comment", at=12),
        ],
    }
    for table, rows in tables.items():
        insert(site, table, rows)


def lists(**questions):
    """`lists(ann_view=["a", "b"])`; scores fall with rank."""
    rows = [
        (*name.split("_"), rank, question, 0.5 / rank, "trending", None)
        for name, ids in questions.items()
        for rank, question in enumerate(ids, start=1)
    ]
    doctors = list(dict.fromkeys(name.split("_")[0] for name in questions))
    return [Lists(doctors, pd.DataFrame(rows, columns=LIST_COLUMNS))]


def site_rows(**questions):
    """`site_rows(view=["a", "b"])`"""
    [batch] = lists(**{f"site_{task}": ids for task, ids in questions.items()})
    return batch.rows.drop(columns="doctor_id")


def experts(*pairs):
    rows = [(question, 1, doctor, 0.25, "topic", None) for question, doctor in pairs]
    return pd.DataFrame(rows, columns=EXPERT_COLUMNS)


def route(site, rows, days=7, release=1):
    """Record routes as the model does, and mirror them."""
    now = datetime.now(UTC)
    with site.engine.begin() as connection:
        added = record_routes(
            connection, rows, release=release, routed_at=now, expires_at=now + timedelta(days)
        )
    sync_site(site)
    return added


def joined(site, kind):
    query = f"MATCH (d:Doctor)-[:{kind}]-(q:Question) RETURN d.id, q.id"
    return sorted(tuple(record) for record in site.graph.read(query))


def assert_graph_equals_tables(site):
    assert _graph_rows(site) == _expected_rows(site)


def _graph_rows(site):
    nodes = site.graph.read(
        "MATCH (n:Doctor|Question|Publication|Topic) RETURN labels(n)[0], n {.*, listed_at: null}"
    )
    links = site.graph.read(
        "MATCH (a)-[r:!RECOMMENDED&!ROUTED_TO&!SUGGESTS&!RELATED]->(b) "
        "RETURN a.id, type(r), labels(b)[0], coalesce(b.id, b.name), properties(r)"
    )
    return Counter(_row(*record[:-1], **record[-1]) for record in map(tuple, nodes + links))


def _row(*identity, **properties):
    def plain(value):
        return tuple(value) if isinstance(value, list) else getattr(value, "to_native", lambda: value)()

    return (
        *identity,
        *sorted((name, plain(value)) for name, value in properties.items() if value is not None),
    )


def _expected_rows(site):
    with site.engine.connect() as connection:
        tables = {table.name: connection.execute(table.select()).all() for table in SITE_TABLES}
    questions = {question.id: question for question in tables["questions"]}
    published_at = {paper.id: paper.published_at for paper in tables["publications"]}
    groups = defaultdict(list)
    for doctor, name in sorted(tables["doctor_groups"]):
        groups[doctor].append(name)
    rows = [_row("Doctor", **_in_graph(doctor), groups=groups.get(doctor.id)) for doctor in tables["doctors"]]
    rows += [_row("Publication", **_in_graph(paper)) for paper in tables["publications"]]
    rows += {
        _row("Topic", name=topic) for _, topic, *_ in (*tables["question_topics"], *tables["doctor_topics"])
    }
    rows += [
        _row(doctor, STANCES[stance], "Topic", topic) for doctor, topic, stance in tables["doctor_topics"]
    ]
    rows += [_row(question, "ABOUT", "Topic", topic) for question, topic in tables["question_topics"]]
    for id, question in questions.items():
        keywords = sorted(word for owner, word in tables["question_keywords"] if owner == id)
        placed = _in_force([each for each in tables["placements"] if each.question_id == id])
        columns = {**question._mapping, "author_id": None, "audience": question.audience or None}
        columns["open_title"] = None if question.audience else question.title
        rows.append(_row("Question", **columns, keywords=keywords, **placed))
        if question.author_id and not question.is_anonymous:
            rows.append(_row(question.author_id, "AUTHORED", "Question", id, first_at=question.created_at))
    for paper, doctor in tables["publication_authors"]:
        rows.append(_row(doctor, "AUTHORED", "Publication", paper, first_at=published_at[paper]))
    for id, paper, cited_at in tables["citations"]:
        rows.append(_row(id, "CITES", "Publication", paper, first_at=cited_at or questions[id].created_at))
    return Counter([*rows, *_expected_activity(tables["activity"], questions)])


def _in_graph(row):
    """Of a doctor or a paper. Some text stays in Postgres, and a rare flag is there only where it is true."""
    values = dict(row._mapping) | dict.fromkeys(("orcid", "about", "abstract", "keywords"))
    return values | {flag: values.get(flag) or None for flag in ("is_expert", "is_retracted")}


def _in_force(placements):
    now, audiences = datetime.now(UTC), defaultdict(set)
    for _, action, specialty, starts_at, ends_at in placements:
        if (starts_at or now) <= now and (ends_at is None or ends_at > now):
            audiences[{"pin": "pinned_for", "block": "blocked_for"}[action]].add(specialty or "*")
    return {name: sorted(each) for name, each in audiences.items()}


def _expected_activity(events, questions):
    times, counts = defaultdict(list), Counter()
    for doctor, id, kind, at in events:
        if not (questions[id].is_anonymous and questions[id].author_id == doctor):
            counts[doctor, TYPES[kind], id] += 1
            for type_ in {"DISMISSED"} if kind == "dismiss" else {TYPES[kind], "VIEWED"}:
                times[doctor, type_, id].append(at)
    for (doctor, type_, id), found in times.items():
        count = counts[doctor, type_, id] or 1
        yield _row(doctor, type_, "Question", id, count=count, first_at=min(found), last_at=max(found))
