"""What an analysts' copy keeps of each table. A column that is not named here stays out of it."""

import re
from collections.abc import Sequence

import pyarrow as pa
from sqlalchemy import Connection, Table, text

from ...gnn.data.rules import FEWEST_DOCTORS, OPEN_STATUSES
from ...schema.tables import doctor_topics, parent_of, publications, questions
from ..rules import IS_CLOSED_SQL, IS_DEACTIVATED_SQL

WORD = re.compile(r"\w+")
TITLE_OR_DEGREES = re.compile(r"^(dr|prof)\b\.?|,.*|\s(md|do|phd)$", re.IGNORECASE)
MARK = "[name]"


def _keyed(kind: str, column: str) -> str:
    """Keyed by the site's secret. The digest is cut, so that no other can be worked out from it."""
    secret = "(SELECT secret::text FROM mednet.sync_state)"
    digest = f"sha256(convert_to({secret} || 'copy of {kind}' || {column}, 'UTF8'))"
    return f"'{kind}-' || encode(substr({digest}, 1, 8), 'hex')"


def _coarse(column: str, unit: str = "day") -> str:
    return f"date_trunc('{unit}', {column}, 'UTC') AS {column}"


def _if_common(column: str, group: str) -> str:
    return f"CASE WHEN count(*) OVER (PARTITION BY {group}) >= {FEWEST_DOCTORS} THEN {column} END AS {column}"


_DOCTOR = f"{_keyed('doctor', 'doctor_id')} AS doctor_id"
_QUESTION = f"{_keyed('question', 'question_id')} AS question_id"
_IS_NO_DOCTORS = "NOT EXISTS (SELECT FROM mednet.publication_authors AS own WHERE own.publication_id = {})"
# What an author does on their own anonymous question would give them away.
_IS_NOT_OWN = """NOT EXISTS (
    SELECT FROM mednet.questions
    WHERE id = site.question_id AND author_id = site.doctor_id AND is_anonymous)"""

# A topic or a paper tells what its questions are about. For each: its column, and where questions name it.
_SUBJECTS = {
    doctor_topics: ("topic", "question_topics", "topic"),
    publications: ("id", "citations", "publication_id"),
}

# Each is sorted, since the order in which rows are stored would tell of their ids and times.
PSEUDONYMISED = {
    # Without `is_expert` too: faculty are few and publicly listed, so with a specialty it would name them.
    "doctors": f"""
        SELECT {_keyed("doctor", "id")} AS id, {_if_common("specialty", "specialty")},
               {_if_common("subspecialty", "specialty, subspecialty")},
               CASE WHEN {IS_DEACTIVATED_SQL} THEN 'deactivated' ELSE 'active' END AS status,
               routable, {_coarse("joined_at", "year")}
        FROM ({{rows}}) AS site ORDER BY 1""",
    "questions": f"""
        SELECT {_keyed("question", "id")} AS id,
               CASE WHEN status IN {tuple(OPEN_STATUSES["view"])} THEN title END AS title,
               CASE WHEN NOT is_anonymous THEN {_keyed("doctor", "author_id")} END AS author_id,
               is_anonymous, status, {_coarse("created_at")}
        FROM ({{rows}}) AS site ORDER BY 1""",
    "question_topics": f"SELECT {_QUESTION}, topic FROM ({{rows}}) AS site ORDER BY 1, 2",
    "publications": f"""
        SELECT {_keyed("paper", "id")} AS id, title, {_coarse("published_at", "year")}, is_retracted
        FROM ({{rows}}) AS site WHERE {_IS_NO_DOCTORS.format("site.id")} ORDER BY 1""",
    "citations": f"""
        SELECT {_QUESTION}, {_keyed("paper", "publication_id")} AS publication_id, {_coarse("cited_at")}
        FROM ({{rows}}) AS site WHERE {_IS_NO_DOCTORS.format("site.publication_id")} ORDER BY 1, 2""",
    "activity": f"""
        SELECT DISTINCT {_DOCTOR}, {_QUESTION}, kind, {_coarse("occurred_at")} FROM ({{rows}}) AS site
        WHERE {_IS_NOT_OWN} ORDER BY 1, 2, 3, 4""",
    # Without their text, which is public beside its author's name, or their votes, which would match it.
    "answers": f"""
        SELECT {_keyed("answer", "id")} AS id, {_QUESTION}, {_DOCTOR}, is_accepted, {_coarse("created_at")}
        FROM ({{rows}}) AS site WHERE {_IS_NOT_OWN} ORDER BY 1""",
    "doctor_topics": f"SELECT {_DOCTOR}, topic, stance FROM ({{rows}}) AS site ORDER BY 1, 2",
    "placements": f"""
        SELECT DISTINCT ON (1, 2, 3, 4) {_QUESTION}, action, specialty,
               {_coarse("starts_at")}, {_coarse("ends_at")}
        FROM ({{rows}}) AS site ORDER BY 1, 2, 3, 4, 5 DESC""",
    # Without the anonymous questions, which are shown to everyone but their authors.
    "impressions": f"""
        SELECT DISTINCT ON (1, 2, 3, 4) {_DOCTOR}, {_QUESTION}, {_coarse("shown_at")},
               surface, position, reason, task
        FROM ({{rows}}) AS site WHERE question_id NOT IN (SELECT id FROM mednet.questions WHERE is_anonymous)
        ORDER BY 1, 2, 3, 4, 5""",
}


def without_closed(table: Table) -> list[str]:
    """Conditions on a table's rows that leave out closed questions, and all that only they brought."""
    closed = f"(SELECT id FROM mednet.questions AS q WHERE {IS_CLOSED_SQL})"
    naming = [
        column for column in table.columns if column is questions.c.id or parent_of(column) is questions
    ]
    conditions = [f"{column.name} NOT IN {closed}" for column in naming]
    if table in _SUBJECTS:
        column, links, linked = _SUBJECTS[table]
        only_theirs = (
            f"SELECT {linked} FROM mednet.{links} GROUP BY 1 HAVING bool_and(question_id IN {closed})"
        )
        conditions.append(f"{column} NOT IN ({only_theirs})")
    return conditions


class NameRemover:
    """Finds a doctor's whole name, with or without a title and degrees. One word must match in case too."""

    def __init__(self, connection: Connection) -> None:
        names = connection.scalars(text("SELECT DISTINCT name FROM mednet.doctors WHERE name IS NOT NULL"))
        spellings = (each for name in names for each in (name, TITLE_OR_DEGREES.sub("", name)))
        self._names = {_key(WORD.findall(name)) for name in spellings} - {()}
        self._lengths = sorted({len(name) for name in self._names}, reverse=True)
        self._first_words = {name[0].casefold() for name in self._names}

    def from_titles(self, rows: pa.Table) -> pa.Table:
        if "title" not in rows.column_names:
            return rows
        titles = pa.array(
            [title and self._without(title) for title in rows["title"].to_pylist()], pa.string()
        )
        return rows.set_column(rows.column_names.index("title"), "title", titles)

    def _without(self, title: str) -> str:
        found = list(WORD.finditer(title))
        words, kept, position = tuple(each[0] for each in found), "", 0
        for first, word in enumerate(found):
            if word.start() >= position and word[0].casefold() in self._first_words:
                candidates = (words[first : first + length] for length in self._lengths)
                if name := next((each for each in candidates if _key(each) in self._names), None):
                    kept += title[position : word.start()] + MARK
                    position = found[first + len(name) - 1].end()
        return kept + title[position:]


def _key(words: Sequence[str]) -> tuple[str, ...]:
    return tuple(word.casefold() if len(words) > 1 else word for word in words)
