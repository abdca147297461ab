"""To whom a question is closed. Whatever is in doubt keeps it closed, or refuses the import."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from psycopg import Connection

from ...schema.tables import doctor_groups, doctors, questions
from ..errors import EtlError
from ..rules import IS_CLOSED_SQL
from .converter import UNREADABLE
from .report import counted
from .sources import plain, shown
from .staging import GOOD, Staged
from .statements import statement

_GROUPS_NAMED = 5
_LEAST_LIKENESS = 0.75  # as of `audiance` or `adience`
# Only on a site that has groups. Elsewhere a column `group_id` hides nothing.
_OTHER_NAMES = re.compile(
    r"(?<!age)(?<!blood)groups?(id|name)?s?$|^acl$|^access(level|list)?$|(member|invite)s?only|sharedwith|closedto"
    r"|privat|confidential|restrict|visib"
)
_NOTE_CLOSED = f"""CREATE TEMPORARY TABLE were_closed ON COMMIT DROP AS
    SELECT id FROM mednet.questions AS q WHERE {IS_CLOSED_SQL}"""
_OPENED = f"SELECT id FROM were_closed JOIN mednet.questions AS q USING (id) WHERE NOT {IS_CLOSED_SQL}"
_WITHOUT_MEMBERS = f"""
    SELECT audience, count(*) FROM mednet.questions AS q
    WHERE {IS_CLOSED_SQL} AND NOT EXISTS (SELECT FROM mednet.doctor_groups WHERE name = audience)
    GROUP BY 1 ORDER BY 2 DESC, 1"""


def check_audiences(staged: Staged, everything: Sequence[Staged]) -> Iterator[str]:
    """Of a source of questions, before its rows are compared. Gives notes."""
    given = [f"SELECT name FROM {one.name}" for one in everything if one.source.table is doctor_groups]
    groups = " UNION ALL ".join([f"SELECT name AS id FROM {doctor_groups.fullname}", *given])
    _refuse_misnamed(staged, groups)
    if "audience" not in staged.source.columns:
        return
    _read_null_words(staged, groups)
    if staged.source.is_delimited and staged.run("whole_numbers", column="audience", known=groups).rowcount:
        yield f"Read audience in {staged.source.name} as whole numbers, without their .0."
    if staged.source.omits_keys:
        staged.run("keep_audience")


def note_closed(connection: Connection) -> None:
    """Before any question is written, for `audience_notes`."""
    connection.execute(_NOTE_CLOSED.encode())


def keep_closed(connection: Connection, everything: Sequence[Staged]) -> Iterator[str]:
    """Once the questions are written: close those that have returned, and those that any row closes."""
    columns = "id, audience, problem, is_deleted"
    sources = [one.name for one in everything if "audience" in one.source.columns]
    nothing = "SELECT id, audience, '' AS problem, false AS is_deleted FROM mednet.questions WHERE false"
    given = " UNION ALL ".join([nothing, *(f"SELECT {columns} FROM {name}" for name in sources)])
    connection.execute(statement("restore_audiences", questions, given=given, good=GOOD))
    closing = statement("close_doubtful", questions, given=given, unreadable=UNREADABLE)
    if sources and (count := connection.execute(closing).rowcount):
        yield f"Closed {counted(count, 'question')} whose rows are bad or disagree on the audience."


def audience_notes(connection: Connection, everything: Sequence[Staged]) -> Iterator[str]:
    if not any(one.source.table in (doctors, questions, doctor_groups) for one in everything):
        return
    if opened := connection.execute(f"{_OPENED} ORDER BY 1".encode()).fetchall():
        count, first = counted(len(opened), "closed question"), shown(opened[0][0])
        yield f"Opened {count} to everyone, as the audience is now empty. The first: {first}."
    if empty := connection.execute(_WITHOUT_MEMBERS.encode()).fetchall():
        count = counted(sum(size for _, size in empty), "question")
        names = ", ".join(shown(name) for name, _ in empty[:_GROUPS_NAMED])
        more = f" and {len(empty) - _GROUPS_NAMED:,} more" if len(empty) > _GROUPS_NAMED else ""
        yield f"Nobody can see {count} whose audience has no members in doctor_groups: {names}{more}."


def _refuse_misnamed(staged: Staged, groups: str) -> None:
    """Without its column a new question is open to everyone."""
    source = staged.source
    is_read = "audience" in source.columns
    if is_read and not source.omits_keys:  # lines of JSON may each spell it in their own way
        return
    has_groups = not is_read and staged.connection.execute(f"{groups} LIMIT 1".encode()).fetchone()
    for header in source.ignored:
        name = plain(header)
        is_alike = "audien" in name or SequenceMatcher(None, name, "audience").ratio() >= _LEAST_LIKENESS
        if is_alike or (has_groups and _OTHER_NAMES.search(name)):
            raise EtlError(
                f"{source.name} has {header}, which may keep a question to a group and would not be read. "
                f"Nothing was imported; give {header} as audience (in a mapping, with `columns`), "
                f"or, if nothing is hidden, pass --ignore {header!r} (in a mapping, `ignore`)."
            )


def _read_null_words(staged: Staged, groups: str) -> None:
    """A word opens a question only if the user says that it is no value, and no group is called so."""
    source, connection = staged.source, staged.connection
    found = f"""SELECT audience, min(line), audience IN ({groups}) FROM {staged.name}
        WHERE audience = ANY (%s) AND audience <> '' GROUP BY 1 ORDER BY 2"""
    for word, line, is_group in connection.execute(found.encode(), [list(source.null_words)]).fetchall():
        place = f"{source.where(line, 'audience')}: {shown(word)}"
        if source.options.null and is_group:
            raise EtlError(
                f"{place} is both your word for no value and a group in doctor_groups. Nothing was imported; "
                "leave it out of --null (`null` in a mapping), and leave an open question's audience empty."
            )
        if source.options.null:
            emptying = f"UPDATE {staged.name} SET audience = %s WHERE audience = %s"
            connection.execute(emptying.encode(), ["" if source.omits_keys else None, word])
        elif not is_group:
            raise EtlError(
                f"{place} could be a group, or no value, which opens the question to everyone; "
                f"say which with --null '' or --null {word} (`null` in a mapping)."
            )
