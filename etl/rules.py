"""The rules of `gnn.data.rules` as conditions on a doctor `d` and a question `q`, in Cypher and in SQL."""

from ..gnn.data.relations import VIEWED, Task
from ..gnn.data.rules import (
    BARRED_STATUSES,
    BLOCKS,
    DONE,
    EVERYONE,
    OPEN_STATUSES,
    PINNED,
    RESTRICTIONS,
    Restriction,
)
from ..schema.graph import IS_ROUTABLE_SQL
from ..schema.tables import ACTIVITY_KINDS

BARRING = [rule for rule in RESTRICTIONS if not rule.admits]
CLOSING = [rule for rule in RESTRICTIONS if rule.admits]


def is_barred_to_all(question: str = "q") -> str:
    found = (f"'{EVERYONE}' IN coalesce({question}.{rule.of_question}, [])" for rule in BARRING)
    return f"({' OR '.join(found)})"


def is_closed(question: str = "q") -> str:
    """To all but a group."""
    return f"({' OR '.join(f'{question}.{rule.of_question} IS NOT NULL' for rule in CLOSING)})"


def is_open(task: Task, question: str = "q") -> str:
    """To some doctor."""
    return f"({question}.status IN {list(OPEN_STATUSES[task])} AND NOT {is_barred_to_all(question)})"


def is_public(question: str = "q") -> str:
    """Whether anyone may see it, so that it may be shown or named where no doctor is known."""
    return f"({is_open('view', question)} AND NOT {is_closed(question)})"


def done_types(task: Task) -> list[str]:
    """The relationships from a doctor to a question that keep it out of their list."""
    return [relation.name.upper() for relation in DONE[task]]


def _folded(specialty: str) -> str:
    return f"replace(toUpper(trim(normalize({specialty}, NFKC))), 'İ', 'I')"


def _shares_label(rule: Restriction) -> str:
    label, theirs = "label", f"coalesce(d.{rule.of_doctor}, [])"
    if rule.is_folded:
        own = _folded(f"coalesce(d.{rule.of_doctor}, '')")
        label, theirs = _folded(label), f"['{EVERYONE}', {own}]"
    # Adding to a list makes a list of a single value.
    return f"any(label IN [] + coalesce(q.{rule.of_question}, []) WHERE {label} IN {theirs})"


def _fails(rule: Restriction) -> str:
    shares = _shares_label(rule)
    return f"(q.{rule.of_question} IS NOT NULL AND {'NOT ' * rule.admits}{shares})"


IS_SERVED = f"NOT toLower(trim(coalesce(d.status, ''))) IN {list(BARRED_STATUSES)}"
IS_RESTRICTED = f"({' OR '.join(f'q.{rule.of_question} IS NOT NULL' for rule in RESTRICTIONS)})"
IS_KEPT_OUT = f"({' OR '.join(map(_fails, RESTRICTIONS))})"
IS_OUTSIDER = f"({' OR '.join(map(_fails, CLOSING))})"
IS_MUTED = "EXISTS { (q)-[:ABOUT]->(topic) WHERE (d)-[:MUTED]->(topic) }"
IS_HIDDEN = f"({IS_KEPT_OUT} OR {IS_MUTED})"
# In stored lists. The graph does not know from whom to keep an anonymous question.
IS_PINNED = f"({_shares_label(BLOCKS._replace(of_question='pinned_for'))} AND NOT q.is_anonymous)"
IS_UNPINNED = f"(r.reason = '{PINNED}' AND NOT {IS_PINNED})"  # of an entry `r` whose pin has ended


def is_deactivated_sql(status: str = "status") -> str:
    return f"""lower(btrim({status}, E' \\t\\r\\n') COLLATE "C") IN {BARRED_STATUSES}"""


IS_DEACTIVATED_SQL = f"({is_deactivated_sql()})"
# As in the graph, an anonymous author's own answer does not count.
ANSWERS_SQL = """mednet.events AS a WHERE a.question_id = q.id AND a.kind = 'answer'
    AND (q.is_anonymous AND a.doctor_id = q.author_id) IS NOT TRUE"""
ANSWERED_AT_SQL = f"(SELECT max(a.occurred_at) FROM {ANSWERS_SQL})"
IS_ANSWERED_SQL = f"EXISTS (SELECT FROM {ANSWERS_SQL})"


# Where the tables have each property of a restriction: whether a question has any label, whether it
# has one of an array, and a doctor's own as an array.
_LABELLED_SQL = {"audience": "(q.audience IS NOT NULL AND q.audience <> '')"}
_HAS_LABEL_SQL = {
    "audience": "q.audience = ANY ({})",
    "blocked_for": """EXISTS (
        SELECT FROM mednet.placements AS p WHERE p.question_id = q.id AND p.action = 'block'
            AND coalesce(p.starts_at <= now(), true) AND coalesce(p.ends_at > now(), true)
            AND mednet.folded(coalesce(p.specialty, '')) = ANY ({}))""",
}
_EVERYONE_SQL = f"ARRAY['', '{EVERYONE}']"
_LABELS_SQL = {
    "groups": "ARRAY(SELECT g.name FROM mednet.doctor_groups AS g WHERE g.doctor_id = d.id)",
    "specialty": f"ARRAY['', '{EVERYONE}', mednet.folded(coalesce(d.specialty, ''))]",
}


def _passes_sql(rule: Restriction) -> str:
    shares = _HAS_LABEL_SQL[rule.of_question].format(_LABELS_SQL[rule.of_doctor])
    return f"(NOT {_LABELLED_SQL[rule.of_question]} OR {shares})" if rule.admits else f"NOT {shares}"


def _has_status_sql(task: Task) -> str:
    return f"q.status = ANY (ARRAY{list(OPEN_STATUSES[task])})"


def is_open_sql(task: Task) -> str:
    """To some doctor."""
    unbarred = (f"NOT {_HAS_LABEL_SQL[rule.of_question].format(_EVERYONE_SQL)}" for rule in BARRING)
    return " AND ".join([_has_status_sql(task), *unbarred])


def is_shown_sql(task: Task) -> str:
    """Open, and not kept from the doctor. `d` may be a row of nulls, for one who is not known."""
    return " AND ".join([_has_status_sql(task), *map(_passes_sql, RESTRICTIONS)])


IS_CLOSED_SQL = f"({' OR '.join(_LABELLED_SQL[rule.of_question] for rule in CLOSING)})"
IS_PUBLIC_SQL = f"({is_open_sql('view')} AND NOT {IS_CLOSED_SQL})"
IS_ADMITTED_SQL = f"({' AND '.join(map(_passes_sql, CLOSING))})"  # it is not closed, or `d` is a member


def is_eligible_sql(task: Task) -> str:
    return f"{is_shown_sql(task)} AND {is_wanted_sql(task)}"


def is_wanted_sql(task: Task) -> str:
    """The doctor's side of eligibility, whatever the question's status and restrictions."""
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
IS_VISIBLE_SQL = f"({IS_SERVED_SQL} AND {is_shown_sql('view')})"
IS_WELCOME_SQL = f"({IS_VISIBLE_SQL} AND NOT {_has_done_sql('dismiss')} AND NOT {IS_MUTED_SQL})"


def turns_sql(since: str) -> str:
    """The subjects and keys that the clock has changed since a moment. No trigger logs those."""
    return f"""
        SELECT 'question', question_id FROM mednet.placements
        WHERE starts_at > {since} AND starts_at <= now() OR ends_at > {since} AND ends_at <= now()
        UNION SELECT 'doctor', id FROM mednet.doctors WHERE away_until > {since} AND away_until <= now()"""
