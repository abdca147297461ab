"""Any bipartite graph, from a file with two columns."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from ...etl.delimited import find_first_row, read_rows
from ...gnn.coembedding.links import link_matrix, membership
from ...store.errors import SiteError
from .bigraph import Bigraph, Side, Traits

DELIMITERS = "\t,;| "
PREAMBLE = re.compile(r"([#%](\s.*)?|sep=.)?\s*")  # comments, as SNAP and KONECT write them, and Excel's hint
DEFAULT_NOUNS = ("sources", "targets")


def edge_list_graph(path: Path, encoding: str = "utf-8-sig") -> Bigraph:
    """The two columns are separate sides, even where they hold the same id. A header names the sides."""
    pairs = pd.DataFrame(_pairs(path, encoding), columns=[0, 1], dtype=object)
    nouns = DEFAULT_NOUNS
    if _has_header(pairs):
        nouns, pairs = _nouns(*pairs.iloc[0]), pairs.iloc[1:]
    (rows, row_ids), (columns, column_ids) = (
        pd.factorize(pairs[end].replace("", None), sort=True) for end in (0, 1)
    )
    whole = (rows >= 0) & (columns >= 0)  # an id beside an empty field is an isolated node
    if not whole.any():
        raise SiteError(f"{path.name} has no links; give it one pair of ids on each line.")
    links = link_matrix(rows[whole], columns[whole], (len(row_ids), len(column_ids)))
    return Bigraph(_side(nouns[0], "A", row_ids), _side(nouns[1], "B", column_ids), links, "link to", "links")


def _side(noun: str, letter: str, ids: np.ndarray | pd.Index) -> Side:
    itself = Traits(noun, np.asarray(ids), membership(np.arange(len(ids))))
    return Side(noun, letter, pd.DataFrame({"id": ids}), [itself])


def _pairs(path: Path, encoding: str) -> Iterator[list[str]]:
    first = find_first_row(path, encoding, DELIMITERS, fit=lambda row: (-row.line,), preamble=PREAMBLE)
    for line, row in read_rows(path, encoding, first) if first else ():
        fields = [field.strip() for field in row]
        if len(fields) < 2 or any(fields[2:]):
            found = "1 field" if len(fields) == 1 else f"{len(fields)} fields"
            raise SiteError(
                f"{path.name}, line {line}: it has {found}; "
                "an edge list has two columns, with quotes around an id that holds the delimiter."
            )
        yield fields[:2]


def _has_header(pairs: pd.DataFrame) -> bool:
    """Words that never come again. Were they a link, it would touch no other, and have no place on a map."""
    return len(pairs) > 0 and all(
        re.search(r"[^\W\d]", ids[0]) and ids[0] not in ids[1:] for ids in pairs.to_numpy().T
    )


def _nouns(*header: str) -> tuple[str, str]:
    """`user_id` becomes `users`."""
    rows, columns = (
        re.sub(r"[ _-](?i:id)$|Id$", "", name).lower().removesuffix("s") + "s" for name in header
    )
    return DEFAULT_NOUNS if rows == columns or re.search(r"\d", rows + columns) else (rows, columns)
