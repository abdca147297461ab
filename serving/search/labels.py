"""The restrictions as labels in the search index: a question's, and those that a doctor's search wants."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, text

from ...gnn.data.rules import OPEN_STATUSES, RESTRICTIONS, Restriction, is_served
from ...schema.graph import DOCTOR
from ...text.search.words import Visibility

HIDDEN = "hidden"
PROFILE = text(f"SELECT * FROM ({DOCTOR.sql}) AS d WHERE id = :doctor")


def labels_of(question: Mapping[Any, Any]) -> list[str]:
    """`question` has the properties of its node."""
    labels = [] if question["status"] in OPEN_STATUSES["view"] else [HIDDEN]
    for rule in RESTRICTIONS:
        labels += _named(rule, rule.question_labels(_lines(question[rule.of_question])) or {""})
    return labels


def visibility_for(connection: Connection, doctor_id: str) -> Visibility | None:
    """The doctor need not be known. None if they may see nothing."""
    doctor = connection.execute(PROFILE, {"doctor": doctor_id}).mappings().first() or {}
    return _visibility(doctor) if is_served([doctor.get("status", "")])[0] else None


def _visibility(doctor: Mapping[Any, Any]) -> Visibility:
    barred, needed = [HIDDEN], list[Sequence[str]]()
    for rule in RESTRICTIONS:
        own = rule.doctor_labels(_lines(doctor.get(rule.of_doctor)))
        if rule.admits:
            needed.append(_named(rule, own | {""}))
        else:
            barred += _named(rule, own - {""})
    return Visibility(barred, needed)


def _named(rule: Restriction, labels: set[str]) -> list[str]:
    """The empty label is that of a question which has no other."""
    return sorted(f"{rule.of_question}:{label}" for label in labels)


def _lines(value: str | list[str] | None) -> str:
    return "\n".join(value) if isinstance(value, list) else value or ""


FOR_ANYONE = _visibility({})
