"""Topics and keywords that share one field, as in `<gout><kidney>`, become a row each."""

import ast
import csv
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import pyarrow as pa

from ..errors import EtlError
from .sources import Batch, Source, key_of, plain, shown

LIST_COLUMNS = ("topic", "keyword")
MAY_HOLD_LISTS = (*LIST_COLUMNS, "keywords")  # a paper's keywords stay in one field

_MAY_BE_A_LIST = re.compile(r"^[<\[{]|[,;|\n]")
_SEPARATOR = re.compile(r"[;|\n]|(?<!\d),|,(?!\d)")  # 1,25-dihydroxyvitamin D is one
_PROSE = re.compile(r"[^,;|\n]+(, [^,;|\n]+)+")  # as in MeSH's "Diabetes Mellitus, Type 2"
_PLURAL = re.compile(r"(tag|topic|label|keyword|term|subject|name|categorie)s$|list$")


def with_lists_split(source: Source) -> Source:
    column = next((name for name in LIST_COLUMNS if name in source.columns), None)
    if column is None or source.options.split == "none":
        return source
    splitter = _Splitter(source, column)
    return replace(source, read=splitter.batches, notes=splitter.notes)


class _Splitter:
    def __init__(self, source: Source, column: str) -> None:
        self._source, self._column = source, column
        self.notes = list(source.notes)  # grows as the source is read
        self._is_plural = bool(_PLURAL.search(plain(source.headers.get(column, column))))
        self._empty = {"", r"\N", *source.null_words}
        self._is_noted = False

    def batches(self) -> Iterator[Batch]:
        for batch in self._source.read():
            rows, items = [], []
            for at, text in enumerate(batch.cells[self._column].to_pylist()):
                own = [text] if at in batch.faults else self._items((text or "").strip(), batch.lines[at])
                rows += [at] * len(own)
                items += own
            split = batch.take(rows)
            yield replace(split, cells=split.cells | {self._column: pa.array(items, pa.string())})

    def _items(self, text: str, line: int) -> list[str]:
        separator = self._source.options.split
        if text in self._empty:  # an empty list gives no row, but one topic may not be empty
            return [] if separator or self._is_plural or self._are_all_lists else [text]
        if not (separator or _MAY_BE_A_LIST.search(text)):
            return [text]
        items = text.split(separator) if separator else _bracketed(text)
        if items is not None and (separator or len(items) != 1 or text[0] == "[" or self._are_all_lists):
            return [item for item in items if item.strip() not in self._empty]
        if (found := _SEPARATOR.search(text)) and self._has_one_row_each:
            self._doubt(text, found[0], line)
        return [text]

    def _doubt(self, text: str, separator: str, line: int) -> None:
        found = f"{self._source.where(line, self._column)}: {shown(text)}"
        remedy = f"--split {separator!r}" if separator != "\n" else r"--split $'\n'"
        is_shared = any(self._pieces[piece] > 1 for piece in _pieces_of(text))
        if self._is_plural or is_shared or not _PROSE.fullmatch(text):
            raise EtlError(
                f"{found} could be one {self._column} or several; say which with --split none or {remedy} "
                "(`split` in a mapping)."
            )
        if not self._is_noted:
            self.notes.append(
                f"{found} was kept as one {self._column}; if it is a list, import with {remedy}."
            )
            self._is_noted = True

    @cached_property
    def _survey(self) -> tuple[set[str], bool]:
        """The distinct fields, and whether no question has two rows. It reads the source once more."""
        owner = key_of(self._source.table)[0]
        owner = (
            owner if owner in self._source.columns else self._column
        )  # a mapping may give it as a constant
        texts, first, has_one_row_each = set(), {}, True
        for batch in self._source.read():
            pairs = zip(batch.cells[owner].to_pylist(), batch.cells[self._column].to_pylist(), strict=True)
            for owner_id, text in pairs:
                texts.add((text or "").strip())
                has_one_row_each &= first.setdefault(owner_id, text) == text
        return texts - self._empty, has_one_row_each

    @property
    def _has_one_row_each(self) -> bool:
        """A source that gives some question several rows has no need of lists."""
        return self._is_plural or self._survey[1]

    @cached_property
    def _are_all_lists(self) -> bool:
        texts, _ = self._survey
        return bool(texts) and all(_bracketed(text) is not None for text in texts)

    @cached_property
    def _pieces(self) -> Counter[str]:
        return Counter(piece for text in self._survey[0] for piece in _pieces_of(text))


def _pieces_of(text: str) -> set[str]:
    return {piece.strip() for piece in _SEPARATOR.split(text)}


def _bracketed(text: str) -> list[str] | None:
    """The items of a list as Stack Exchange, Postgres, JSON or Python writes it."""
    if re.fullmatch(r"(<[^<>]+>\s*)+", text):
        return re.findall(r"<([^<>]+)>", text)
    if re.fullmatch(r"\|([^|]+\|)+", text):
        return text.split("|")[1:-1]
    with suppress(csv.Error):
        if re.fullmatch(r"\{[^{}]*\}", text) and '":' not in text:
            return next(csv.reader([text[1:-1]], escapechar="\\"), [])
    for parse in (json.loads, ast.literal_eval) if text[0] == "[" and text[-1] == "]" else ():
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            items = parse(text)
            if all(isinstance(item, str | int | None) for item in items):
                return [str(item).encode(errors="ignore").decode() for item in items if item is not None]
    return None
