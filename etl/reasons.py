"""When the graph bears out the reason of a list's entry or a route: `r`, between `d` and `q`.

A reason that outlives its evidence can tell who asked a question that has since become anonymous.
"""

from ..gnn.data.rules import FOLLOWED
from .rules import is_closed, is_public

_IS_SHOWN = is_public("x")
_NAMED = "MATCH (x:Question {id: r.reason_id}) USING INDEX x:Question(id)"


def _names_question(acts: str) -> str:
    return f"EXISTS {{ {_NAMED} WHERE {_IS_SHOWN} AND (d)-[:{acts}]->(x) }}"


def _names_shared(key: str, from_doctor: str, from_question: str) -> str:
    node = f"({{{key}: r.reason_id}})"  # with no label, no plan can start at a popular topic
    return f"EXISTS {{ (q)-[:{from_question}]->{node} }} AND EXISTS {{ (d)-{from_doctor}->{node} }}"


def _borne_out(acts: str, question: str = "()") -> dict[str, str]:
    """For each code that rests on something. It may tell of these `acts`, on such a `question`."""
    naming = {
        "similar": _names_question(acts),
        "answered_similar": _names_question("ANSWERED"),
        "topic": _names_shared("name", f"[:{acts}]->{question}-[:ABOUT]", "ABOUT"),
        "same_paper": _names_shared("id", f"[:{acts}]->{question}-[:CITES]", "CITES"),
        "cites_you": _names_shared("id", "[:AUTHORED]", "CITES"),
        "wrote": "EXISTS { (d)-[:AUTHORED]->(paper {id: r.reason_id}) WHERE paper.is_retracted IS NULL }",
        FOLLOWED: _names_shared("name", "[:FOLLOWS]", "ABOUT"),
    }
    return {code: f"r.reason_id IS NULL OR {condition}" for code, condition in naming.items()} | {
        "asker": "EXISTS { MATCH (q)<-[:AUTHORED]-(a) MATCH (a)-[:AUTHORED]->()<-[:VIEWED]-(d) }",
        "seen": "EXISTS { (d)-[:VIEWED]->(q) }",
        "specialty": "d.specialty IS NOT NULL",
    }


def _is_stale(acts: str, question: str = "()") -> str:
    # Any other code may name anything but a hidden question, or an anonymous one that `d` has no tie to.
    revealing = f"NOT {_IS_SHOWN} OR (x.is_anonymous AND NOT (d)-[:{acts}]->(x))"
    other = f"r.reason_id IS NULL OR NOT EXISTS {{ {_NAMED} WHERE {revealing} }}"
    rules = _borne_out(acts, question)
    cases = " ".join(f"WHEN r.reason = '{code}' THEN {rule}" for code, rule in rules.items())
    return f"NOT CASE {cases} ELSE {other} END"


KNOWN_REASONS = frozenset(_borne_out(""))
IS_STALE_IN_LIST = _is_stale("VIEWED|AUTHORED")
# Others see it, so it may not rest on reading, or on a closed question.
IS_STALE_IN_ROUTE = _is_stale("ANSWERED", f"(answered WHERE NOT {is_closed('answered')})")
