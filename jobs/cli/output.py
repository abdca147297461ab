"""Results go to standard output; progress and logs go to standard error."""

from __future__ import annotations

import csv
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from enum import StrEnum
from typing import TYPE_CHECKING, Any

import typer

from ...gnn.data.progress import Progress, silent
from ...store.logs import CONTROL, configure_logging, escape_controls

if TYPE_CHECKING:
    from ...store.settings import Settings
    from ...store.site import Site

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\n")


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


def read_settings(timed_logs: str = "") -> Settings:
    """The settings, with logging set up as they say. A command that runs for long gives its name."""
    from ...store.settings import load_settings

    settings = load_settings()
    configure_logging(settings.log_level, as_json=settings.log_format == "json", timed=timed_logs)
    return settings


def read_moment(text: str) -> float:
    """An option's time, in seconds since 1970."""
    try:
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC).timestamp()
    except (ValueError, OverflowError):
        raise typer.BadParameter("write it as 2025-03-31 or 2025-03-31T14:00+02:00") from None


@contextmanager
def open_site() -> Iterator[Site]:
    from ...store.site import Site

    with progress_bars() as progress, Site(read_settings(), progress) as site:
        yield site


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """Bars on a terminal, and nothing in a pipe or a log."""
    if not sys.stderr.isatty():
        yield silent
        return
    from .bars import Bars

    bars = Bars()
    try:
        yield bars
    finally:
        bars.close()


def say(text: str = "") -> None:
    print(escape_controls(text), flush=True)


def print_rows(columns: Sequence[str], rows: Iterable[Sequence[Any]], format: Format = Format.table) -> None:
    """Each row holds its values in the order of `columns`. CSV and JSON are written as the rows arrive."""
    {Format.table: _print_table, Format.csv: _print_csv, Format.json: _print_json}[format](columns, rows)


def _print_table(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for column in columns:
        table.add_column(Text(column), overflow="fold")
    for row in rows:
        table.add_row(*(Text(_for_reading(value)) for value in row))
    Console(width=None if sys.stdout.isatty() else 240).print(table)


def _for_reading(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4f}"
    if isinstance(value, datetime):
        return f"{value.astimezone(UTC):%Y-%m-%d %H:%M}Z"
    return "" if value is None else CONTROL.sub("", " ".join(str(value).split()))


def _print_csv(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(columns)
    # Programs join on ids, so those stay exact unless a terminal would obey them.
    for_ids = escape_controls if sys.stdout.isatty() else str
    cleaners = [for_ids if column.endswith("_id") else _for_spreadsheets for column in columns]
    for row in rows:
        pairs = zip(cleaners, row, strict=True)
        writer.writerow(clean(value) if isinstance(value, str) else value for clean, value in pairs)


def _for_spreadsheets(text: str) -> str:
    """A spreadsheet would run a title such as `=1+1`."""
    text = CONTROL.sub("", text.replace("\r\n", "\n").replace("\r", "\n"))
    return f"'{text}" if text.startswith(FORMULA_STARTS) else text


def _print_json(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    sys.stdout.write("[")
    for number, row in enumerate(rows):
        record = json.dumps(dict(zip(columns, row, strict=True)), ensure_ascii=False, default=_for_json)
        sys.stdout.write(f"{',' if number else ''}\n  {escape_controls(record)}")
    sys.stdout.write("\n]\n")


def _for_json(value: Any) -> Any:
    return value.isoformat() if isinstance(value, datetime) else value.item()  # a NumPy number
