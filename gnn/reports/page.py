"""Writes a report's folder: report.html, and a CSV file for each table."""

from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd
from bokeh.embed import components

from ..data.snapshot import Snapshot
from ..study.results import Tables
from ..study.standings import standings
from .calibration import calibration, sentence
from .rendering import render_template
from .sections import sections

PAGE = "report.html"


def write_report(
    folder: Path,
    title: str,
    method: Sequence[str],
    tables: Tables,
    featured: Collection[str],
    rivals: Collection[str],
) -> Path:
    """The `featured` models are judged against the best of the `rivals`."""
    tables = {**tables, "standings": standings(tables["cases"], featured, rivals)}
    if "reliability" in tables:
        tables["calibration"] = calibration(tables["reliability"], featured)
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        if name != "cases":
            table.to_csv(folder / f"{name}.csv", index=False, float_format="%.6g")
    parts = list(sections(tables, featured, rivals))
    script, plots = components({part.title: part.plot for part in parts if part.plot is not None})
    page = render_template(
        Path(__file__).with_name("page.html"),
        title=title,
        method=method,
        sections=parts,
        plots=plots,
        script=script,
        standings=tables["standings"].to_dict("records"),
        calibration=list(tables.get("calibration", pd.DataFrame()).itertuples()),
        sentence=sentence,
        baselines=rivals,
        cell=_cell,
    )
    (folder / PAGE).write_text(page, encoding="utf-8")
    return folder / PAGE


def size_of(snapshot: Snapshot) -> str:
    edges = sum(map(len, snapshot.edges.values()))
    doctors, questions = len(snapshot.doctors), len(snapshot.questions)
    return f"The snapshot has {doctors:,} doctors, {questions:,} questions and {edges:,} edges."


def _cell(value: object, decimals: int) -> str:
    if isinstance(value, float):
        return "" if pd.isna(value) else f"{value:,.{decimals}f}"
    return f"{value:,}" if isinstance(value, int) else str(value)
