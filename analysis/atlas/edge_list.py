"""Any bipartite graph, from a file with two columns."""

import csv
import gzip
import re
import zlib
from itertools import dropwhile
from pathlib import Path

import numpy as np
import pandas as pd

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


def _pairs(path: Path, encoding: str) -> list[list[str]]:
    numbered = list(dropwhile(lambda line: PREAMBLE.fullmatch(line[1]), enumerate(_lines(path, encoding), 1)))
    if not numbered:
        return []
    start, first = numbered[0]
    delimiter = next((mark for mark in DELIMITERS if mark in re.sub(r'"[^"]*"', "", first)), ",")
    reader = csv.reader(
        (line for _, line in numbered), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    try:
        return [_pair([field.strip() for field in row]) for row in reader if "".join(row).strip()]
    except csv.Error as error:
        raise SiteError(
            f"{path.name}, line {start + reader.line_num - 1}: {error}; "
            "an edge list has two columns, with quotes around an id that holds the delimiter."
        ) from error


def _pair(fields: list[str]) -> list[str]:
    if len(fields) < 2 or any(fields[2:]):
        raise csv.Error(f"it has {len(fields)} {'field' if len(fields) == 1 else 'fields'}")
    return fields[:2]


def _lines(path: Path, encoding: str) -> list[str]:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding=encoding) as file:
            return file.readlines()
    except (UnicodeError, LookupError) as error:
        raise SiteError(
            f"{path.name} is not {encoding.removesuffix('-sig').upper()} text; give a CSV or TSV file, and "
            "name its encoding with --encoding, such as cp1252 or utf-16."
        ) from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise SiteError(f"{path.name} is damaged or not gzip; copy or export it again.") from error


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
