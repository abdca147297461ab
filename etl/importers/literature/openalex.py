"""OpenAlex's works, as its API and its snapshot give them."""

import html
import json
import re
from collections.abc import Iterator
from datetime import date
from io import TextIOWrapper
from typing import IO, Any

import ijson

from .paper import OPENALEX, Paper, joined_keywords, joined_orcids, one_line

Work = dict[str, Any]

PAGE = re.compile(r'\s*\{\s*"(meta|results)"\s*:')
# Publishers' markup is passed on, beside signs that are none, as in "ALT <ULN and age >65".
_TAG = re.compile(
    r"</?(?:(?P<block>p|br|(?:jats:)?(?:title|sec)|jats:p)|[biu]|em|strong|su[bp]|inf|scp?|span|italic|bold|\w+:[\w-]+)"
    r"""(?:\s+[\w:-]+=(?:"[^"<>]*"|'[^'<>]*'))*\s*/?>""",
    re.IGNORECASE,
)
_EXPONENT = re.compile(r"(?<=\d)<(?:jats:)?sup>(?=[-+\u2212]?\d)")
_LINE_CHARACTERS = 2**19  # a read goes on to the end of such a line, so as not to split a character
_SURROGATES = re.compile(r"\\u(?i:(d[89ab]\w\w\\ud[c-f]\w\w)|d[89a-f]\w\w)")


class _Utf8:
    """JSON as ijson needs it. PowerShell saves it as UTF-16, and some works hold half of a character."""

    def __init__(self, file: IO[bytes]) -> None:
        encoding = json.detect_encoding(file.read(4))
        file.seek(0)
        self._text = TextIOWrapper(file, encoding)

    def read(self, size: int) -> bytes:
        lines = self._text.read(size) + self._text.readline(_LINE_CHARACTERS if size else 0)
        return _SURROGATES.sub(lambda found: found[0] if found[1] else r"\u0000", lines).encode()


def openalex_papers(file: IO[bytes], head: str) -> Iterator[Paper]:
    """`file` begins with `head`. Raises ValueError with the cause, if it is at fault."""
    prefix = "results.item" if PAGE.match(head) else "item" if head.lstrip().startswith("[") else ""
    number = 1
    try:
        for value in ijson.items(_Utf8(file), prefix, multiple_values=True):
            for work in value.get("results", [value]):
                yield _paper(work)
                number += 1
    except ijson.JSONError as error:
        cause = str(error).partition("\n")[0]
        raise ValueError(f"is cut off or not JSON at work {number:,} ({cause})") from error
    except (AttributeError, LookupError, TypeError) as error:
        raise ValueError(f"has something other than an OpenAlex work as number {number:,}") from error


def _paper(work: Work) -> Paper:
    ids = work.get("ids") or {}
    openalex, doi = work.get("id") or ids.get("openalex"), work.get("doi") or ids.get("doi")
    if not re.search(r"openalex\.org/W\d+$", openalex) if openalex else not (doi or ids.get("pmid")):
        raise LookupError
    authors = work.get("authorships") or []
    return Paper(
        version=OPENALEX,
        pmid=_id("pmid:", ids.get("pmid")),
        doi=_id("doi:", doi),
        pmc=_id("pmc:", ids.get("pmcid")),
        openalex=openalex,
        title=_plain(work.get("title") or work.get("display_name") or ""),
        published_at=_date(work),
        abstract=_abstract(work),
        keywords=joined_keywords(_terms(work)),
        is_retracted=work.get("is_retracted") is True,
        orcids=None
        if work.get("type") == "retraction"
        else joined_orcids((one.get("author") or {}).get("orcid") or one.get("raw_orcid") for one in authors),
    )


def _id(prefix: str, given: str | int | None) -> str | None:
    """They are URLs, unless a program has shortened them."""
    text = one_line(str(given or ""))
    return prefix + text if text and text[0].isdigit() else text


def _abstract(work: Work) -> str | None:
    """The index gives the places of each word."""
    index = work.get("abstract_inverted_index") or {}
    words = {place: word for word, places in index.items() for place in places}
    return _plain(" ".join(words[place] for place in sorted(words)) or work.get("abstract") or "")


def _terms(work: Work) -> Iterator[str | None]:
    yield from (heading.get("descriptor_name") for heading in work.get("mesh") or [])
    yield from (
        keyword.get("display_name") or keyword.get("keyword") for keyword in work.get("keywords") or []
    )


def _date(work: Work) -> date | None:
    if not (text := str(work.get("publication_date") or work.get("publication_year") or "")):
        return None
    try:
        return date.fromisoformat(f"{text}-01-01"[:10])
    except ValueError:
        raise ValueError(f"has the date {text[:60]!r}, where OpenAlex writes one like 2018-03-04") from None


def _plain(markup: str) -> str | None:
    text = _EXPONENT.sub("^", html.unescape(markup))
    return one_line(_TAG.sub(lambda tag: " " if tag["block"] else "", text))
