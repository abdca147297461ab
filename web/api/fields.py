"""The types of what a request gives, with their limits. Values are read as those of a file are."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Annotated, Any, get_args
from urllib.parse import unquote_to_bytes

from fastapi import Path
from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints

from ...etl import values
from ...schema.tables import MAX_ID_BYTES

LONGEST_LABEL, LONGEST_LINE, LONGEST_TYPED, LONGEST_BODY = 100, 1000, 10_000, 100_000
LARGEST_EXACT_FLOAT, MOST_VOTES = 2**53, 10**9 - 1


def read_by(reader: Callable[[str], Any]) -> BeforeValidator:
    """A JSON number is read as its digits would be. Any other type is left for pydantic to judge."""

    def read(value: Any) -> Any:
        if isinstance(value, float) and abs(value) >= LARGEST_EXACT_FLOAT:
            raise ValueError("is a number too large to be exact; send it as a string")
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        is_readable = isinstance(value, str | int | float) and not isinstance(value, bool)
        return reader(str(value)) if is_readable else value

    return BeforeValidator(read)


def one_of(choices: Any) -> BeforeValidator:
    """For a `Literal`."""
    return read_by(partial(values.read_choice, get_args(choices)))


def at_most(characters: int) -> StringConstraints:
    return StringConstraints(max_length=characters)


def _as_sent(reader: Callable[[str], str | None], text: str) -> str:
    """Only checked, since a key that was written with SQL is known by its own spelling."""
    if not (values.read_id(text) and reader(text)):
        raise ValueError("is empty")
    return text


def _unquoted(segment: str) -> str:
    """Routing sees the path as it was sent, so that %2F does not split it."""
    return unquote_to_bytes(segment.encode("latin-1")).decode()


def _storable(text: str) -> str:
    if "\0" in text:
        raise ValueError("holds a NUL character, which Postgres cannot store")
    return text


_Key = Annotated[str, Field(min_length=1, max_length=MAX_ID_BYTES)]
Id = Annotated[_Key, read_by(partial(_as_sent, values.read_id))]
Topic = Annotated[_Key, read_by(partial(_as_sent, values.read_topic))]
PathId = Annotated[Id, BeforeValidator(_unquoted), Path(description="Any text, percent-encoded")]
PathTopic = Annotated[Topic, BeforeValidator(_unquoted), Path(description="Any text, percent-encoded")]

# Each of these is None if its text stands for no value.
Title = Annotated[Annotated[str, at_most(LONGEST_LINE)] | None, read_by(values.read_text)]
Body = Annotated[Annotated[str, at_most(LONGEST_BODY)] | None, read_by(values.read_text)]
About = Annotated[Annotated[str, at_most(LONGEST_TYPED)] | None, read_by(values.read_text)]
Keywords = Annotated[Annotated[str, at_most(LONGEST_TYPED)] | None, read_by(values.read_keywords)]
Orcid = Annotated[str | None, read_by(values.read_orcid)]
Tag = Annotated[Annotated[str, at_most(LONGEST_LABEL)] | None, read_by(values.read_text)]
Specialty = Annotated[Annotated[str, at_most(LONGEST_LINE)] | None, read_by(values.read_label)]
Audience = Annotated[str | None, read_by(values.read_group)]
Group = Annotated[str, read_by(values.read_group)]
DoctorStatus = Annotated[Annotated[str, at_most(LONGEST_LABEL)] | None, read_by(values.read_doctor_status)]
Votes = Annotated[Annotated[int, Field(ge=-MOST_VOTES, le=MOST_VOTES)] | None, read_by(values.read_votes)]
Count = Annotated[Annotated[int, Field(ge=0, le=MOST_VOTES)] | None, read_by(values.read_whole_number)]
Flag = Annotated[bool | None, read_by(values.read_flag)]
Time = Annotated[datetime | None, read_by(values.read_time), Field(description="UTC, unless it names a zone")]
EndTime = Annotated[datetime | None, read_by(values.read_end_time)]
RoughTime = Annotated[datetime | None, read_by(values.read_rough_time), Field(description="A year will do")]

Typed = Annotated[str, at_most(LONGEST_TYPED), read_by(lambda text: values.read_text(text) or "")]
Sought = Annotated[Typed, at_most(LONGEST_LINE)]
Line = Annotated[str, at_most(LONGEST_LINE), AfterValidator(_storable)]  # as it was typed into a form
