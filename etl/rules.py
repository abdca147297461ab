"""The rules of `gnn.data.rules` as conditions on a doctor `d` and a question `q`, in Cypher and in SQL."""

from ..gnn.data.relations import VIEWED, Task
from ..gnn.data.rules import BARRED_STATUSES, DONE, EVERYONE, OPEN_STATUSES, PINNED
from ..schema.graph import IS_ROUTABLE_SQL
from ..schema.tables import ACTIVITY_KINDS

IS_BLOCKED_FOR_ALL = f"'{EVERYONE}' IN coalesce(q.blocked_for, [])"


def is_open(task: Task, question: str = "q") -> str:
    is_blocked = IS_BLOCKED_FOR_ALL.replace("q.", f"{question}.")
    return f"({question}.status IN {list(OPEN_STATUSES[task])} AND NOT {is_blocked})"


def done_types(task: Task) -> list[str]:
    """The relationships from a doctor to a question that keep it out of their list."""
    return [relation.name.upper() for relation in DONE[task]]


def _folded(specialty: str) -> str:
    return f"replace(toUpper(trim(normalize({specialty}, NFKC))), 'İ', 'I')"


def _is_among(audiences: str) -> str:
    theirs = _folded("coalesce(d.specialty, '')")
    is_theirs = f"{_folded('audience')} IN ['{EVERYONE}', {theirs}]"
    return f"any(audience IN coalesce(q.{audiences}, []) WHERE {is_theirs})"


IS_SERVED = f"NOT toLower(trim(coalesce(d.status, ''))) IN {list(BARRED_STATUSES)}"
IS_BLOCKED = _is_among("blocked_for")
IS_MUTED = "EXISTS { (q)-[:ABOUT]->(topic) WHERE (d)-[:MUTED]->(topic) }"
IS_HIDDEN = f"({IS_BLOCKED} OR {IS_MUTED})"
# In stored lists. The graph does not know from whom to keep an anonymous question.
IS_PINNED = f"({_is_among('pinned_for')} AND NOT q.is_anonymous)"
IS_UNPINNED = f"(r.reason = '{PINNED}' AND NOT {IS_PINNED})"  # of an entry `r` whose pin has ended


def is_deactivated_sql(status: str = "status") -> str:
    return f"""lower(btrim({status}, E' \\t\\r\\n') COLLATE "C") IN {BARRED_STATUSES}"""


IS_DEACTIVATED_SQL = f"({is_deactivated_sql()})"
# As in the graph, an anonymous author's own answer does not count.
ANSWERS_SQL = """mednet.events AS a WHERE a.question_id = q.id AND a.kind = 'answer'
    AND (q.is_anonymous AND a.doctor_id = q.author_id) IS NOT TRUE"""
IS_ANSWERED_SQL = f"EXISTS (SELECT FROM {ANSWERS_SQL})"


def is_open_sql(task: Task, specialty: str = "NULL") -> str:
    """For everyone, or for a doctor of some specialty."""
    return f"""q.status = ANY (ARRAY{list(OPEN_STATUSES[task])}) AND NOT EXISTS (
        SELECT FROM mednet.placements AS p WHERE p.question_id = q.id AND p.action = 'block'
            AND coalesce(p.starts_at <= now(), true) AND coalesce(p.ends_at > now(), true)
            AND mednet.folded(coalesce(p.specialty, '')) IN ('', '{EVERYONE}', mednet.folded({specialty})))"""


def is_eligible_sql(task: Task) -> str:
    """`d` may be a row of nulls, for a doctor who is not known."""
    return f"{is_open_sql(task, 'd.specialty')} AND {is_wanted_sql(task)}"


def is_wanted_sql(task: Task) -> str:
    """The doctor's side of eligibility, whatever the question's status and blocks."""
    kinds = ACTIVITY_KINDS if VIEWED in DONE[task] else ("answer", "dismiss")
    return f"""{IS_SERVED_SQL} AND (q.author_id = d.id) IS NOT TRUE
        AND NOT {_has_done_sql(*kinds)} AND NOT {IS_MUTED_SQL}"""


def _has_done_sql(*kinds: str) -> str:
    return f"""EXISTS (SELECT FROM mednet.events
        WHERE doctor_id = d.id AND question_id = q.id AND kind = ANY (ARRAY{list(kinds)}))"""


IS_SERVED_SQL = f"({is_deactivated_sql('d.status')}) IS NOT TRUE"
# OFFSET 0 keeps Postgres from listing every muted pair on the site, which are millions.
IS_MUTED_SQL = """EXISTS (SELECT FROM mednet.doctor_topics JOIN mednet.question_topics USING (topic)
    WHERE doctor_id = d.id AND stance = 'mute' AND question_id = q.id OFFSET 0)"""
IS_WORTH_ROUTING_SQL = f"({IS_ROUTABLE_SQL} AND {is_eligible_sql('answer')} AND NOT {IS_ANSWERED_SQL})"
# Whether the doctor may be told of the question at all, and whether they want news of it.
IS_VISIBLE_SQL = f"({IS_SERVED_SQL} AND {is_open_sql('view', 'd.specialty')})"
IS_WELCOME_SQL = f"({IS_VISIBLE_SQL} AND NOT {_has_done_sql('dismiss')} AND NOT {IS_MUTED_SQL})"


def turns_sql(since: str) -> str:
    """The subjects and keys that the clock has changed since a moment. No trigger logs those."""
    return f"""
        SELECT 'question', question_id FROM mednet.placements
        WHERE starts_at > {since} AND starts_at <= now() OR ends_at > {since} AND ends_at <= now()
        UNION SELECT 'doctor', id FROM mednet.doctors WHERE away_until > {since} AND away_until <= now()"""
