"""Random changes from overlapping transactions, with syncs and interrupted syncs between them."""

import random
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field

import psycopg
import pytest

from mednet.etl.export import export_graph
from mednet.etl.graph import Graph
from mednet.etl.sync import tables
from mednet.etl.sync.run import sync
from mednet.gnn.data.progress import silent
from mednet.store.snapshots import catch_up
from mednet.store.sync import check_site
from support.graphs import TYPES, assert_graph_equals_tables, day
from support.snapshots import assert_same_snapshot

INSERTS = [
    "INSERT INTO doctors (id, name) VALUES (%(doctor)s, %(word)s)",
    "INSERT INTO questions VALUES (%(question)s, %(word)s, NULL, %(doctor)s, %(flag)s, DEFAULT, %(time)s)",
    "INSERT INTO publications VALUES (%(paper)s, %(word)s, %(time)s)",
    "INSERT INTO question_topics VALUES (%(question)s, %(word)s)",
    "INSERT INTO question_keywords VALUES (%(question)s, %(word)s)",
    "INSERT INTO publication_authors VALUES (%(paper)s, %(doctor)s)",
    "INSERT INTO citations VALUES (%(question)s, %(paper)s, CASE WHEN %(flag)s THEN %(time)s END)",
    "INSERT INTO activity VALUES (%(doctor)s, %(question)s, %(kind)s, %(time)s)",
    "INSERT INTO activity SELECT %(doctor)s, id, %(kind)s, %(time)s FROM questions",
    "INSERT INTO doctor_topics VALUES (%(doctor)s, %(word)s, %(stance)s)",
    "INSERT INTO placements VALUES (%(question)s, CASE WHEN %(flag)s THEN 'pin' ELSE 'block' END, %(word)s)",
]
EDITS = [
    "UPDATE doctors SET specialty = %(word)s, routable = %(flag)s WHERE id = %(doctor)s",
    "UPDATE doctors SET is_expert = NOT is_expert, about = %(word)s WHERE id <= %(doctor)s",
    "UPDATE publications SET is_retracted = NOT is_retracted, keywords = %(word)s WHERE id <= %(paper)s",
    "UPDATE doctors SET id = %(doctor)s WHERE id = (SELECT min(id) FROM doctors)",
    "UPDATE questions SET id = %(question)s WHERE id = (SELECT max(id) FROM questions)",
    "UPDATE publications SET id = %(paper)s WHERE id = (SELECT max(id) FROM publications)",
    "UPDATE questions SET is_anonymous = NOT is_anonymous WHERE id = %(question)s",
    "UPDATE questions SET author_id = %(doctor)s WHERE id = %(question)s",
    "UPDATE questions SET created_at = %(time)s WHERE id = %(question)s",
    "UPDATE publications SET published_at = %(time)s WHERE id = %(paper)s",
    "UPDATE activity SET occurred_at = occurred_at + interval '1 second' WHERE doctor_id = %(doctor)s",
    "UPDATE question_topics SET topic = %(word)s WHERE question_id = %(question)s",
    "DELETE FROM activity WHERE doctor_id = %(doctor)s AND kind = %(kind)s",
    "DELETE FROM question_topics WHERE topic = %(word)s",
    "DELETE FROM question_keywords WHERE keyword = %(word)s",
    "DELETE FROM publication_authors WHERE doctor_id = %(doctor)s",
    "DELETE FROM citations WHERE publication_id = %(paper)s",
    "DELETE FROM doctor_topics WHERE topic = %(word)s",
    "UPDATE placements SET ends_at = %(time)s WHERE specialty = %(word)s",
    "DELETE FROM doctors WHERE id = %(doctor)s",
    "DELETE FROM questions WHERE id = %(question)s",
    "DELETE FROM publications WHERE id = %(paper)s",
]


class Killed(Exception):
    pass


@dataclass(frozen=True)
class Interrupted(Graph):
    """The real graph, with something else happening after each write."""

    meanwhile: object = field(default=None)

    def write_together(self, statements):
        records = super().write_together(statements)
        self.meanwhile()
        return records


def change(connection, dice):
    values = {name: f"{name}{dice.randrange(6)}" for name in ("doctor", "question", "paper", "word")}
    values |= {"flag": dice.random() < 0.4, "kind": dice.choice(list(TYPES)), "time": day(dice.randrange(30))}
    values["stance"] = "mute" if values["flag"] else "follow"
    connection.execute("SAVEPOINT attempt")
    try:
        connection.execute(dice.choice(INSERTS * 6 + EDITS), values)
    except (psycopg.IntegrityError, psycopg.errors.LockNotAvailable):
        connection.execute("ROLLBACK TO attempt")
    if dice.random() < 0.3:
        connection.commit() if dice.random() < 0.9 else connection.rollback()


def open_writer(site):
    connection = site.connect()
    connection.execute("SET search_path = mednet; SET lock_timeout = '1ms'; SET synchronous_commit = off")
    connection.commit()
    return connection


@pytest.mark.parametrize("seed", range(2))
def test_the_graph_and_the_working_snapshot_end_equal_to_the_tables(site, seed, monkeypatch):
    monkeypatch.setattr(tables, "PAGE", 8)
    dice, kills = random.Random(seed), 0

    def meanwhile():
        nonlocal kills
        change(dice.choice(writers), dice)
        if dice.random() < 0.08:
            kills += 1
            raise Killed

    graph = Interrupted(site.graph.driver, site.graph.database, meanwhile=meanwhile)
    catch_up(site)
    with ExitStack() as stack:
        writers = [stack.enter_context(open_writer(site)) for _ in range(3)]
        for _ in range(8):
            for _ in range(40):
                change(dice.choice(writers), dice)
            with suppress(Killed), tables.frozen_tables(site.engine, silent) as frozen:
                sync(frozen, graph, list_size=20)
            if dice.random() < 0.3:
                catch_up(site).done()
    patched = catch_up(site).snapshot
    assert kills and sum(map(len, patched.edges.values())) > 20
    assert_graph_equals_tables(site)
    assert not check_site(site).counts
    assert_same_snapshot(patched, export_graph(site.graph))
