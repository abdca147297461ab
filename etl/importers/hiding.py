"""Unknown columns that look as if they hide something. To skip one could publish what the site keeps back."""

import re
from collections.abc import Callable

from sqlalchemy import Table

from ...schema.tables import doctor_groups, doctor_topics, doctors, questions
from ..errors import EtlError
from .sources import DELETED, HAS_LEFT, Source, Wanted, plain

# These are looked for in a name that has lost its case and punctuation.
_ANONYMOUS = (
    r"(?<![bc])anon|incognito|(hide|hidden|show|mask|conceal)\w*(name|author|identity|asker|poster)"
    r"|(name|author|identity)(is)?(hidden|visible|private)"
)
_DELETED = r"delet|remov|discard|trash"
_HIDDEN = (
    r"hidden|hide|spam|privat|privacy|confidential|restrict|unlisted|unpublish|withdrawn|draft|visib|approv"
    r"|reject|archiv|blocked|banned|disabled|inactive|^(is)?(public|published|active|enabled|live)$"
)
_UNREVIEWED = r"^moderat(ed|ion)|^(question|post|topic|thread|publi\w+|workflow|review)?stat(e|us)$"
_BARRED = (
    r"suspen|deactiv|deceased|locked|^(is)?ban(until|expires\w*|reason)?$|^(account|user|member)stat(e|us)$"
)
_NOT_A_MEMBER = (
    r"left|lef$|leave|expir|until|revok|pending|former|^end(s|ed)?(at|on|date)?$|^(is)?(member|current)$"
    r"|^(member(ship)?)?stat(e|us)$"
)
_HARMLESS = r"(?<!ac)count$|^(num|total)|email|phone|notes?$|signature|avatar|practice|blocked(user|id)s"
# The names, and the column of ours that can say the same. The first that fits counts.
_SUSPECTS: dict[Table, dict[str, str]] = {
    questions: {_ANONYMOUS: "is_anonymous", f"{_DELETED}|{_HIDDEN}|{_UNREVIEWED}": "status"},
    doctors: {f"{_DELETED}|{_HIDDEN}|{_BARRED}": "status", r"opt(ed)?out|donotcontact": "routable"},
    doctor_topics: {r"mute|ignore|blocked|unfollow": "stance", f"{_DELETED}|{_HIDDEN}": DELETED},
    doctor_groups: {f"{_DELETED}|{_HIDDEN}|{_NOT_A_MEMBER}": DELETED},
}
_OTHER_SUSPECTS = {f"{_ANONYMOUS}|{_DELETED}|{_HIDDEN}": DELETED}
_HIDING_VALUE = f"{_DELETED}|hidden|spam|privat|draft|banned|suspen|deactiv|disabled|deceased|inactive|mute"
_VALUES = {doctors.c.status: " (active or deactivated)", doctor_topics.c.stance: " (follow or mute)"}

Reopen = Callable[[Wanted], Source]  # gives other columns of the same source


def refuse_hiding_columns(source: Source, reopen: Reopen, has_deleted_column: bool = False) -> None:
    found = {}
    for header in source.ignored:
        is_heeded = has_deleted_column and re.search(_DELETED, plain(header))
        if not is_heeded and (ours := _missing_for(header, source, reopen)):
            found[header] = ours
    if found:
        raise EtlError(_refusal(source, found))


def _missing_for(header: str, source: Source, reopen: Reopen) -> str | None:
    """The column of ours that should say what this one seems to, if the source lacks it."""
    name, suspects = plain(header), _SUSPECTS.get(source.table, _OTHER_SUSPECTS)
    ours = next((ours for names, ours in suspects.items() if re.search(names, name)), None)
    if ours is None and name in (
        "state",
        "status",
    ):  # a doctor's state is usually Texas, so its values decide
        ours = next(iter(suspects.values()))
        is_hiding = ours not in source.columns and _has_hiding_values(
            reopen(Wanted({name: header}, [])), name
        )
        return ours if is_hiding else None
    return None if ours in source.columns or re.search(_HARMLESS, name) else ours


def _has_hiding_values(source: Source, column: str) -> bool:
    distinct = (batch.cells[column].drop_null().unique().to_pylist() for batch in source.read())
    return any(re.search(_HIDING_VALUE, value.lower()) for some in distinct for value in some)


def _remedy(table: Table, header: str, ours: str) -> str:
    if table is doctor_groups:  # a row that a file leaves out ends nothing
        return f"mark in a column {HAS_LEFT} those whom {header} puts out of the group"
    if ours == DELETED:
        return f"leave out the rows that {header} marks"
    return f"give {header} as {ours}{_VALUES.get(table.c[ours], '')}"


def _refusal(source: Source, found: dict[str, str]) -> str:
    remedies = [_remedy(source.table, header, ours) for header, ours in found.items()]
    keys = "`deleted_column`" if DELETED in found.values() else "`columns` and `values`"
    options = " ".join(f"--ignore {header!r}" for header in found)
    return (
        f"{source.name} has {' and '.join(found)}, which may hide something and would not be read. "
        f"Nothing was imported; {' and '.join(remedies)} (in a mapping, with {keys}), "
        f"or, if nothing is hidden, pass {options} (in a mapping, `ignore`)."
    )
