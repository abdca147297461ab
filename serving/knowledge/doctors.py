"""Which doctors a ranking may name."""

from collections.abc import Collection
from typing import NamedTuple

from ...etl.rules import IS_ADMITTED_SQL, IS_SERVED_SQL, is_open_sql, is_shown_sql, is_wanted_sql
from ...gnn.data.anonymity import are_outside
from ...schema.graph import IS_ROUTABLE_SQL
from ...store.site import Site
from ..anonymity import ANONYMOUS, COHORT_BASIS, anonymity_of
from .reading import read_rows
from .sources import Source

FIELD = "concat_ws(', ', d.specialty, d.subspecialty)"
MOST_FIELDS = 300  # the commonest; a site may let doctors type their own
PROFILES = f"SELECT d.id, d.name, d.specialty, {FIELD}, d.is_expert FROM mednet.doctors AS d"
_ARE_ROUTABLE = f"{IS_ROUTABLE_SQL} AND {IS_SERVED_SQL}"
FOR_A_TEXT = f"{PROFILES} WHERE d.id = ANY (%(doctors)s::text[]) AND {_ARE_ROUTABLE}"
# A question that is open to nobody, such as a draft, still has its experts.
FOR_A_QUESTION = f"""
    {PROFILES} JOIN mednet.questions AS q ON q.id = %(question)s
    WHERE d.id = ANY (%(doctors)s::text[]) AND {IS_ROUTABLE_SQL} AND {is_wanted_sql("answer")}
        AND {IS_ADMITTED_SQL} AND ({is_shown_sql("answer")} OR NOT ({is_open_sql("answer")}))"""
_MEMBERS = f"""
    SELECT doctor_id FROM mednet.doctor_groups AS g JOIN mednet.questions AS q ON q.audience = g.name
    JOIN mednet.doctors AS d ON d.id = doctor_id WHERE q.id = %(question)s AND {IS_SERVED_SQL}"""
AUTHORS_COHORT = f"""
    SELECT cohort, ({COHORT_BASIS}), (SELECT nullif(count(*), 0) FROM ({_MEMBERS}) AS members)
    FROM ({ANONYMOUS}) AS anonymous WHERE id = %(question)s"""
MOST_OWNED = 20_000  # works of a group; a search of the whole site finds enough of a larger one's
FIELDS = f"""
    SELECT {FIELD}, (array_agg(d.id ORDER BY d.is_expert DESC, d.id))[:%(each)s] FROM mednet.doctors AS d
    WHERE {FIELD} <> '' AND {_ARE_ROUTABLE} GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT {MOST_FIELDS}"""


class Profile(NamedTuple):
    """`field` is their specialty and subspecialty, and may be empty."""

    id: str
    name: str | None
    specialty: str | None
    field: str
    is_expert: bool


def askable(site: Site, doctor_ids: Collection[str], question_id: str | None) -> dict[str, Profile]:
    """Those whom the rules let be asked a question, or without one anything.

    An anonymous question is kept from its author's whole cohort, so that no gap names them.
    """
    if not doctor_ids:
        return {}
    statement = FOR_A_QUESTION if question_id else FOR_A_TEXT
    found = [*map(Profile._make, read_rows(site, statement, doctors=list(doctor_ids), question=question_id))]
    for cohort, basis, members in (
        read_rows(site, AUTHORS_COHORT, question=question_id) if question_id else ()
    ):
        if basis is None:  # there are no cohorts before the first sync
            return {}
        anonymity = anonymity_of({}, *basis)
        count = anonymity.cohort_count(members)
        is_other = are_outside(anonymity.cohorts_of(each.id for each in found), cohort, count)
        found = [each for each, is_kept in zip(found, is_other, strict=True) if is_kept]
    return {each.id: each for each in found}


def members_of(site: Site, question_id: str) -> list[str]:
    """Of a closed question's group, or as many as a ranking can use."""
    return [id for (id,) in read_rows(site, f"{_MEMBERS} LIMIT {MOST_OWNED}", question=question_id)]


def keys_of_members(site: Site, source: Source, question_id: str) -> list[str] | None:
    """The works of a closed question's group, which would seldom be among the whole site's best."""
    statement = f"WITH members AS ({_MEMBERS}) {source.owned} LIMIT {MOST_OWNED}"
    keys = [key for (key,) in read_rows(site, statement, question=question_id)]
    return keys if len(keys) < MOST_OWNED else None


def doctors_by_field(site: Site, each: int) -> dict[str, list[str]]:
    """So many of each, the site's experts first."""
    return {field: ids for field, ids in read_rows(site, FIELDS, each=each)}
