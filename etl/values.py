"""How a value is read, whether it comes from a file, a mapping or a request.

Each reader takes text, and gives None if that stands for no value. Its ValueError completes a sentence about
the text, such as "is not a whole number".
"""

import json
import re
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, tzinfo

from ..schema.tables import MAX_ID_BYTES
from .limits import FIELD_CHARACTERS
from .times import NO_TIME, DateOrder, parse_time

# In a column of text these could be meant as they stand; among times, flags and numbers they cannot.
NULL_WORDS = ("null", "none", "na", "n/a", "#n/a", "<na>", "nan", "nat")
NO_VALUE = ("", "-", *NULL_WORDS)
# The second list of each is MySQL's BIT(1), as its various tools write it.
_TRUE = ["true", "t", "yes", "y", "on", "1", "1.0", *["\x01", "b'1'", "0x01", "01"]]
_FALSE = ["false", "f", "no", "n", "off", "0", "0.0", *["\0", r"\0", "b'0'", "0x00", "00"]]
_FLAGS = dict.fromkeys(_TRUE, True) | dict.fromkeys(_FALSE, False)
# Postgres stores neither NUL nor half of a surrogate pair, which is left when JavaScript cuts an emoji.
UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_INVISIBLE = re.compile("[\0\ud800-\udfff\xad\u200b\u200e\u200f\u2060\ufeff]")
_ORCID = re.compile(r"(?:(?:https?://)?(?:www\.)?orcid\.org/|orcid(?:id)?:?)?([0-9]{15}[0-9x])/?")
_YEAR_OR_MONTH = re.compile(r"([12]\d{3})(?:-00-00|-(0[1-9]|1[0-2])(?:-00)?)?")  # MySQL writes 00 for unknown
_FOR_EVER, _END_OF_TIME = re.compile(r"9999-12-31([ t].*)?|\+?infinity"), datetime(9999, 12, 1, tzinfo=UTC)


def read_id(text: str) -> str | None:
    """As typed, less the spaces around it. Nothing inside is dropped, which could make two ids one."""
    text = text.strip()
    if found := UNSTORABLE.search(text):
        character = "a NUL character" if found[0] == "\0" else "half a character"
        raise ValueError(f"holds {character}, which Postgres cannot store")
    if len(text.encode()) > MAX_ID_BYTES:
        raise ValueError(f"is over the limit of {MAX_ID_BYTES:,} bytes")
    return text or None


def read_text(text: str) -> str | None:
    """A title, body or name, less the spaces around it and the characters that Postgres cannot store."""
    text = UNSTORABLE.sub("", text).strip()
    if len(text) > FIELD_CHARACTERS:
        raise ValueError(f"is over the limit of {FIELD_CHARACTERS:,} characters")
    return text or None


def read_label(text: str) -> str | None:
    """A specialty, status, topic or keyword. Those that look alike are one, whatever they are made of."""
    return read_text(composed(" ".join(_INVISIBLE.sub("", text).split())))


def read_topic(text: str) -> str | None:
    """A label that is part of a key, as topics and keywords are, and so has an id's limit."""
    return read_id(read_label(text) or "")


def read_group(text: str) -> str | None:
    """A group's name, read as a topic is. No name means everyone, so only a blank text may give none."""
    name = read_topic(text)
    if name is None and text.strip():
        raise ValueError("holds only invisible characters (leave it empty, or give a group's name)")
    if name and min(name) < " ":
        raise ValueError("holds a control character, which a group's name may not")
    return name


def read_doctor_status(text: str) -> str | None:
    """Any label but a flag. `active` and `deactivated` are stored in lower case."""
    label = read_label(text)
    word = (label or "").lower()
    if word in ("true", "false", "t", "f", "yes", "no"):  # from a column such as `banned`, or `active`
        raise ValueError("does not say whether the doctor is active (write active or deactivated)")
    return word if word in ("active", "deactivated") else label


def read_keywords(text: str) -> str | None:
    """A paper's keywords are free text. A JSON list of texts is joined by semicolons."""
    with suppress(ValueError, TypeError, RecursionError):
        if text.lstrip().startswith("["):
            text = "; ".join(json.loads(text))
    return read_text(text)


def read_orcid(text: str) -> str | None:
    """As 0000-0002-1694-233X, from that, its URL, or either without dashes or in lower case."""
    if text.strip().lower() in NO_VALUE:
        return None
    if not (found := _ORCID.fullmatch(re.sub(r"[-\s\u2010-\u2015]", "", _INVISIBLE.sub("", text).lower()))):
        raise ValueError("is not an ORCID, which has 16 digits, as in 0000-0002-1825-0097")
    return "-".join(re.findall("....", found[1].upper()))


def read_choice(allowed: Sequence[str], text: str) -> str:
    choice = (read_label(text) or "").lower()
    if choice not in allowed:
        raise ValueError(f"is not one of {', '.join(allowed)}")
    return choice


def read_flag(text: str) -> bool | None:
    word = text.strip().lower()
    if word not in _FLAGS and word not in NO_VALUE:
        raise ValueError("is neither true nor false (use true, yes or 1, and false, no or 0)")
    return _FLAGS.get(word)


def read_mark(text: str) -> bool:
    """Whether a row is marked: by anything, such as a time or who deleted it, but an empty or false value."""
    return not _is_no_time(text) and _FLAGS.get(text.strip().lower(), True)


def read_whole_number(text: str) -> int | None:
    if text.strip().lower() in NO_VALUE:
        return None
    if not re.fullmatch(r"[0-9]{1,9}(\.0*)?", text.strip()):
        raise ValueError("is not a whole number")
    return int(float(text))


def read_votes(text: str) -> int | None:
    """A whole number that may have a sign."""
    if not (signed := re.fullmatch(r"([-+\u2212])(\d.*)", text.strip())):
        return read_whole_number(text)
    return (1 if signed[1] == "+" else -1) * (read_whole_number(signed[2]) or 0)


def read_probability(text: str) -> float | None:
    if text.strip().lower() in NO_VALUE:
        return None
    with suppress(ValueError):
        if 0 <= (probability := float(text.replace(",", "."))) <= 1:
            return probability
    raise ValueError("is not a number from 0 to 1")


def read_time(
    text: str,
    zone: tzinfo = UTC,
    order: Callable[[], DateOrder | None] = lambda: None,
    form: str | None = None,
) -> datetime | None:
    """The moment in UTC. `zone` is for a text that names none, and `order` is asked about 01/02/2025."""
    return None if _is_no_time(text) else parse_time(text.strip(), zone, order, form)


def read_rough_time(text: str, read: Callable[[str], datetime | None] = read_time) -> datetime | None:
    """Also a year or a month, which is all that bibliographies often give."""
    if rough := _YEAR_OR_MONTH.fullmatch(text.strip()):
        return datetime(int(rough[1]), int(rough[2] or 1), 1, tzinfo=UTC)
    return read(text)


def read_end_time(text: str, read: Callable[[str], datetime | None] = read_time) -> datetime | None:
    """Of an absence, where the end of time means "until further notice", and not that there is none."""
    return _END_OF_TIME if _FOR_EVER.fullmatch(text.strip().lower()) else read(text)


def composed(text: str) -> str:
    """With an accented letter as one character, however it was typed."""
    return unicodedata.normalize("NFC", text)


def _is_no_time(text: str) -> bool:
    word = text.strip().lower()
    return word in NO_VALUE or bool(NO_TIME.fullmatch(word))
