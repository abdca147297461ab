"""A long list, one page at a time."""

from typing import Any, NamedTuple

from sqlalchemy import Connection, TextClause

PAGE_SIZE = 25
# A statement that pages selects the first, and ends with the second.
TOTAL, ONE_PAGE = "count(*) OVER () AS total", "LIMIT :size OFFSET :skipped"


class ListPage(NamedTuple):
    """`total` counts the rows of all pages, and `last` is the last page's number."""

    rows: list[Any]
    total: int
    number: int
    last: int


def read_page(
    connection: Connection, statement: TextClause, number: int, size: int = PAGE_SIZE, **values: Any
) -> ListPage:
    """A number past the end gives the last page, since a list may shrink while it is read."""

    def rows_of(page: int) -> list[Any]:
        return list(connection.execute(statement, values | {"size": size, "skipped": (page - 1) * size}))

    rows = rows_of(number)
    counted = rows or (rows_of(1) if number > 1 else [])
    total = counted[0].total if counted else 0
    last = max((total + size - 1) // size, 1)
    return ListPage(rows if number <= last else rows_of(last), total, min(number, last), last)
