"""What PubMed and OpenAlex both say about a paper."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from typing import NamedTuple

from ...values import read_orcid, read_text

OPENALEX = 0  # as a version, below all of PubMed's


class Paper(NamedTuple):
    """Ids may have any spelling that `mednet.standard_paper_id` reads."""

    version: int | None  # None if the record only says that this paper is retracted
    pmid: str | None
    doi: str | None = None
    pmc: str | None = None
    openalex: str | None = None
    title: str | None = None
    published_at: date | None = None
    abstract: str | None = None
    keywords: str | None = None
    is_retracted: bool = False
    orcids: str | None = None
    is_deleted: bool = False


def one_line(text: str) -> str | None:
    return read_text(" ".join(text.split()))


def joined_keywords(terms: Iterable[str | None]) -> str | None:
    """Each once, in its first spelling."""
    distinct: dict[str, str] = {}
    for term in filter(None, terms):
        distinct.setdefault(term.casefold(), term)
    return one_line("; ".join(distinct.values()))


def joined_orcids(texts: Iterable[str | None]) -> str | None:
    """Without dashes. Publishers do send malformed ones, which join nobody."""
    orcids = []
    for text in filter(None, texts):
        with suppress(ValueError):
            orcids.append(read_orcid(text) or "")
    return " ".join(orcids).replace("-", "").strip() or None
