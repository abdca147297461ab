"""The site's own shorthand, which search and the ranking of experts read."""

from sqlalchemy import Connection, func, select, text
from sqlalchemy.dialects.postgresql import insert

from ...schema.tables import synonyms
from ...text.shorthand import LONGEST_TERM, MOST_WORDINGS, Pair, built_in_senses, wording_of
from ...text.terms import terms
from ..errors import Needless, Refused
from .names import word_patterns
from .paging import ONE_PAGE, TOTAL, ListPage, read_page

FOUND = text(f"""
    SELECT term, means, {TOTAL} FROM mednet.synonyms
    WHERE concat_ws(' ', term, means) ~ ALL (CAST(:parts AS text[]))
    ORDER BY lower(term), term, means {ONE_PAGE}""")


def find_synonyms(connection: Connection, typed: str, number: int) -> ListPage:
    return read_page(connection, FOUND, number, parts=word_patterns(typed))


def check_synonym(connection: Connection, pair: Pair) -> list[str]:
    """Refuses one that a search would not use. Gives the built-in senses that the term would lose."""
    term, means = wording_of(pair[0]).terms, tuple(terms(pair[1]))  # only the first may be a stop word
    for field, words in ("term", term), ("means", means):
        if not 0 < len(words) <= LONGEST_TERM:
            raise Refused(field, f"give from 1 to {LONGEST_TERM} words that a search would look for")
    if term == means:
        raise Refused("means", "a search reads these two as the same already")
    rows = connection.execute(select(synonyms))
    senses = [wording_of(sense).terms for name, sense in rows if wording_of(name).terms == term]
    if means in senses:
        raise Needless("that synonym is in the list")
    if len(senses) >= MOST_WORDINGS:
        raise Refused("term", f"a term can have {MOST_WORDINGS} senses; remove one first")
    return [] if senses else [sense.text for sense in built_in_senses(term) if sense.terms != means]


def require_synonym(connection: Connection, pair: Pair) -> None:
    term, means = pair
    if not connection.scalar(select(func.count()).select_from(synonyms).filter_by(term=term, means=means)):
        raise Needless("that synonym has been removed")


def add_synonym(connection: Connection, pair: Pair) -> None:
    connection.execute(insert(synonyms).values(pair).on_conflict_do_nothing())


def remove_synonym(connection: Connection, pair: Pair) -> None:
    term, means = pair
    connection.execute(synonyms.delete().filter_by(term=term, means=means))
