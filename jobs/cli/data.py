"""Commands that put data into Postgres, or make some up."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from .output import open_site, progress_bars, say

app = typer.Typer()


@app.command("import", rich_help_panel="Data")
def import_(
    path: Annotated[Path, typer.Argument(help="A folder of tables, one table, a dump or a .toml mapping.")],
    encoding: Annotated[
        str, typer.Option(help="Of text files, such as cp1252.", show_default="utf-8")
    ] = "utf-8-sig",
    dates: Annotated[
        Literal["day-first", "month-first"] | None, typer.Option(help="How to read 01/02/2025.")
    ] = None,
    timezone: Annotated[str, typer.Option(help="Of times with no zone, such as America/Chicago.")] = "UTC",
    bad_rows: Annotated[
        Path | None,
        typer.Option(dir_okay=False, help="Import the good rows, and write the rest to this file."),
    ] = None,
    allow_deletes: Annotated[
        bool, typer.Option("--allow-deletes", help="Let a mapping delete any number of mirrored rows.")
    ] = False,
    full: Annotated[
        bool, typer.Option("--full", help="Read a mapping's appended tables from their beginning.")
    ] = False,
) -> None:
    """Import tables, a Stack Exchange dump or another database into Postgres, in one transaction."""
    from ...etl.importers import DateOrder, ImportOptions, import_path

    order = DateOrder(dates) if dates else None
    options = ImportOptions(encoding, order, timezone, bad_rows, allow_deletes, full)
    with open_site() as site:
        report = import_path(site.engine, path, options, site.progress)
    say("\n".join(report.lines()))


@app.command(rich_help_panel="Data")
def generate(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", file_okay=False, help="Where to write the tables.")
    ],
    scale: Annotated[
        float, typer.Option(help="1 is 254k doctors, 20k questions, 1M publications and 7.8M edges.")
    ] = 0.01,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same site.")] = 0,
) -> None:
    """Make up a site, as a folder of tables that import reads."""
    from ...etl import synthetic

    with progress_bars() as progress:
        counts = synthetic.generate(folder, scale, seed, progress)
    for table, rows in counts.items():
        say(f"{folder / table}.csv: {rows:,} synthetic rows")
