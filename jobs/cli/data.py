"""Commands that put data into Postgres, or make some up."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from .output import open_site, progress_bars, say

app = typer.Typer()


@app.command("import", rich_help_panel="Data")
def import_(
    path: Annotated[
        Path, typer.Argument(help="A table, a file of papers, a folder of those, a dump or a .toml mapping.")
    ],
    encoding: Annotated[
        str, typer.Option(help="Of text files, such as cp1252.", show_default="utf-8")
    ] = "utf-8-sig",
    dates: Annotated[
        Literal["day-first", "month-first"] | None, typer.Option(help="How to read 01/02/2025.")
    ] = None,
    timezone: Annotated[str, typer.Option(help="Of times with no zone, such as America/Chicago.")] = "UTC",
    time_format: Annotated[
        str | None, typer.Option(help="Of times in a form of your own, such as %Y%m%d%H.")
    ] = None,
    quoting: Annotated[
        Literal["csv", "none"] | None, typer.Option(help="Whether quotes enclose fields, or are plain text.")
    ] = None,
    escapes: Annotated[
        Literal["backslash", "none"] | None,
        typer.Option(help=r"Whether \n and \" are escapes, as from MySQL or from COPY in Postgres."),
    ] = None,
    null: Annotated[
        list[str] | None, typer.Option(help="A word for no value, such as NULL or NA. Can be repeated.")
    ] = None,
    split: Annotated[
        str | None, typer.Option(help="What separates the topics in one field, such as ';', or none.")
    ] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(help="A column to leave unread, whatever its name. Can be repeated.")
    ] = None,
    bad_rows: Annotated[
        Path | None,
        typer.Option(dir_okay=False, help="Import the good rows, and write the rest to this file."),
    ] = None,
    allow_deletes: Annotated[
        bool, typer.Option("--allow-deletes", help="Let a mapping delete any number of rows.")
    ] = False,
    full: Annotated[
        bool, typer.Option("--full", help="Read a mapping's appended tables from their beginning.")
    ] = False,
) -> None:
    """Import tables, papers from PubMed or OpenAlex, a Stack Exchange dump or another database."""
    from ...etl.importers import DateOrder, ImportOptions, import_path
    from ...store.catalogue import IMPORT
    from ...store.runs import running

    options = ImportOptions(
        encoding=encoding,
        dates=DateOrder(dates) if dates else None,
        timezone=timezone,
        bad_rows=bad_rows,
        allow_deletes=allow_deletes,
        full=full,
        quoting=quoting,
        escapes=escapes,
        null=null or (),
        time_format=time_format,
        ignore=ignore or (),
        split=split,
    )
    with open_site() as site, running(site, IMPORT) as run:
        run.details["path"] = path.resolve()
        report = import_path(site.engine, path, options, site.progress)
        run.details["tables"] = {name: asdict(counts) for name, counts in report.tables.items()}
        run.details["set_aside"] = report.set_aside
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
    closed: Annotated[
        float, typer.Option(min=0, max=1, help="The share of questions to keep to groups, such as 0.05.")
    ] = 0,
) -> None:
    """Make up a site, as a folder of tables that import reads."""
    from ...etl import synthetic

    with progress_bars() as progress:
        counts = synthetic.generate(folder, scale, seed, progress, closed_share=closed)
    for table, rows in counts.items():
        say(f"{folder / table}.csv: {rows:,} synthetic rows")


@app.command(rich_help_panel="Data")
def keywords(
    share: Annotated[
        float, typer.Option(min=0, max=1, help="Of the questions with text, such as 0.03.")
    ] = 1.0,
    count: Annotated[int, typer.Option(min=1, max=50, help="The most keywords for one question.")] = 5,
    model: Annotated[
        str | None,
        typer.Option(help="A language model: a name on the hub, or a folder.", show_default="TF-IDF"),
    ] = None,
    seed: Annotated[int, typer.Option(help="Chooses the questions.")] = 0,
    replace: Annotated[
        bool, typer.Option("--replace", help="Also redo questions that have keywords.")
    ] = False,
) -> None:
    """Fill question_keywords from the questions' text."""
    from ...etl.keywords import KeywordOptions, fill_keywords

    with open_site() as site:
        device = "cpu"
        if model:
            from ...gnn.devices import choose_device

            device = str(choose_device(site.settings.device))
        options = KeywordOptions(share, count, model, seed, replace, device)
        filled = fill_keywords(site.engine, options, site.progress)
    say(f"Wrote {filled.keywords:,} keywords for {filled.questions:,} questions.")
    if filled.kept:
        say(f"Kept the keywords that {filled.kept:,} questions had; --replace makes them anew.")
