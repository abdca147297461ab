"""Pins in the stored lists. An app's queries may predate them, so they are edges like any other entry.

A pin for everyone edits every list, which takes minutes on a large site. So a sync only notes that a pass
over the doctors is owed, and the pass goes in short steps, between which other jobs can have the graph.
Its place is kept on the graph's state node, so that any process can go on with it.
"""

from collections.abc import Collection, Sequence
from functools import partial

from sqlalchemy import Connection

from ...gnn.data.rules import PINNED
from ...schema import cypher
from ...schema.graph import LISTED_AT, QUESTION, RECOMMENDED, STATE_LABEL
from ..graph import Graph, Run
from ..pages import pages
from ..rules import IS_HIDDEN, IS_PINNED, IS_SERVED, IS_UNPINNED, done_types, is_open
from .position import TAKE_TURN
from .reasons import HAS_LISTS
from .tables import PAGE, Log, Tables

STEP = 250  # doctors; a removal waits for at most one step

PLACED = "SELECT DISTINCT question_id FROM mednet.placements WHERE action = 'pin'"
_QUESTIONS = "UNWIND $questions AS id MATCH (q:Question {id: id}) USING INDEX q:Question(id)"
IN_FORCE = f"{_QUESTIONS} WHERE q.pinned_for IS NOT NULL RETURN collect(q.id)"
HAS_ENDED_PIN = f"RETURN EXISTS {{ {_QUESTIONS} MATCH (d)-[r:RECOMMENDED]->(q) WHERE {IS_UNPINNED} }}"

# `pins_after` is the last doctor whom the pass has reached, and `pins_again` asks for another pass after it.
# A pass is never restarted, or frequent changes would keep it from the last doctors.
OWE_PASS = f"""{TAKE_TURN}, state.pins = $pins
SET state.pins_again = state.pins_after > '' SET state.pins_after = coalesce(state.pins_after, '')"""
NEXT_DOCTORS = """
MATCH (d:Doctor) WHERE d.id > $after WITH d.id AS id ORDER BY id LIMIT $limit RETURN collect(id)"""
GO_ON = f"{TAKE_TURN}, state.pins_after = $after"
END_PASS = f"{TAKE_TURN}, state.pins_after = CASE WHEN state.pins_again THEN '' END REMOVE state.pins_again"
FORGET_DOCTOR = f"MATCH (state:{STATE_LABEL} {{pins_after: $id}}) SET state.pins_after = ''"

_PIN = cypher.declared_values(
    RECOMMENDED,
    task="'view'",
    rank="place + 1",
    score="0.0",
    release="release",
    reason=f"'{PINNED}'",
    reason_id="null",
)
# Puts each doctor's newest `$size` pins at the head of their list, and takes any other pin out of it.
PIN = f"""
CALL () {{
  {_QUESTIONS} WHERE {is_open("view")}
  WITH q ORDER BY q.created_at IS NULL, q.created_at DESC, q.id DESC RETURN collect(q) AS pins
}}
UNWIND $doctors AS id MATCH (d:Doctor {{id: id}}) USING INDEX d:Doctor(id) WHERE {IS_SERVED}
// The same locks as a publisher takes, in the same order, so that no list is replaced once it is read.
WITH pins, d ORDER BY d SET d.{LISTED_AT} = d.{LISTED_AT}
// Whom a pin is for is worked out once for each specialty.
WITH pins, d.specialty AS specialty, collect(d) AS doctors
WITH pins, doctors, doctors[0] AS d
WITH doctors, [q IN pins WHERE {IS_PINNED}] AS offered
UNWIND doctors AS d
CALL (d, offered) {{
  UNWIND offered AS q
  WITH q WHERE NOT EXISTS {{ (d)-[:{"|".join(done_types("view"))}]->(q) }} AND NOT {IS_HIDDEN}
  WITH q LIMIT $size RETURN collect(q) AS wanted
}}
CALL (d) {{
  MATCH (d)-[r:RECOMMENDED {{task: 'view'}}]->() WITH r ORDER BY r.rank RETURN collect(r) AS entries
}}
WITH d, wanted, entries, [r IN entries WHERE r.reason = '{PINNED}' | endNode(r)] AS held
WHERE size(entries) > 0 AND held <> wanted
WITH d, wanted, entries[0].release AS release, [r IN entries | endNode(r)] AS listed,
     [r IN entries WHERE endNode(r) IN wanted] AS lifted,
     [r IN entries WHERE NOT endNode(r) IN wanted AND r.reason = '{PINNED}'] AS dropped,
     [r IN entries WHERE NOT endNode(r) IN wanted AND r.reason <> '{PINNED}'] AS others
FOREACH (place IN range(0, size(wanted) - 1) |
  FOREACH (r IN [r IN lifted WHERE endNode(r) = wanted[place]] |
    SET r.rank = place + 1, r.reason = '{PINNED}', r.reason_id = null)
  FOREACH (q IN [q IN [wanted[place]] WHERE NOT q IN listed] | CREATE (d)-[:RECOMMENDED {_PIN}]->(q)))
FOREACH (place IN range(0, size(others) - 1) |
  FOREACH (r IN [others[place]] | SET r.rank = size(wanted) + place + 1))
FOREACH (r IN dropped | DELETE r)"""


def follow_pins(tables: Tables, graph: Graph, log: Log | None, reworded: Collection[str], size: int) -> None:
    """Looks where the log points, or without one everywhere, and edits at most two steps' worth of lists.

    `size` is the most pins that a list holds.
    """
    if (log and not log.sizes.keys() & {"doctor", "question"}) or not graph.read(HAS_LISTS)[0][0]:
        return
    pins = _pins_in_force(tables.connection, graph)
    if log and not log.bulk & {"doctor", "question"}:
        doctors, questions = (_logged(tables, log, subject) for subject in ("doctor", "question"))
    else:
        doctors, questions = None, [id for page in tables.all_keys(QUESTION, "Pins") for id in page]
    has_many_doctors = doctors is None or len(doctors) > STEP
    if pins and doctors and not has_many_doctors:
        graph.write(PIN, questions=pins, doctors=doctors, size=size)
    changed = [id for id in questions if id not in reworded]
    if (pins and has_many_doctors) or _moves_pins(graph, changed, pins):
        graph.write(OWE_PASS, pins=pins)
        pin_next_lists(tables.connection, graph, size)


def owes_pins(graph: Graph) -> bool:
    return "pins_after" in graph.state()


def pin_next_lists(connection: Connection, graph: Graph, size: int) -> None:
    """One step of the pass, if one is owed. The caller holds the graph lock."""
    if (after := graph.state().get("pins_after")) is not None:
        graph.transact(partial(_step, after, _pins_in_force(connection, graph), size))


def forget_doctor(graph: Graph, doctor_id: str) -> None:
    """For an erasure: a pass that has stopped at this doctor starts again."""
    graph.write(FORGET_DOCTOR, id=doctor_id)


def _step(after: str, pins: list[str], size: int, run: Run) -> None:
    doctors = run(NEXT_DOCTORS, after=after, limit=STEP)[0][0]
    if len(doctors) < STEP:
        run(END_PASS)
    else:
        run(GO_ON, after=doctors[-1])
    run(PIN, questions=pins, doctors=doctors, size=size)


def _pins_in_force(connection: Connection, graph: Graph) -> list[str]:
    placed = list(connection.exec_driver_sql(PLACED).scalars())
    return graph.read(IN_FORCE, questions=placed)[0][0] if placed else []


def _logged(tables: Tables, log: Log, subject: str) -> list[str]:
    return [key for page in tables.changed_keys(log, subject, "Pins") for key in page]


def _moves_pins(graph: Graph, changed: Sequence[str], pins: list[str]) -> bool:
    """Whether any of these questions is a pin, was one at the last pass, or was published as one since."""
    if not changed:
        return False
    return not {*pins, *graph.state().get("pins", ())}.isdisjoint(changed) or any(
        graph.read(HAS_ENDED_PIN, questions=page)[0][0] for page in pages(changed, PAGE)
    )
