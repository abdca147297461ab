"""Puts the page together."""

from datetime import UTC, datetime
from itertools import count, cycle, islice
from pathlib import Path

import numpy as np
from bokeh.embed import json_item
from scipy.optimize import linear_sum_assignment

from ....gnn.coembedding.retrieval import HELD_OUT_SHARE
from ....gnn.reports.rendering import render_template
from ..build import VERDICTS, Atlas
from ..describe import Flows
from .payload import payload
from .plots import layout

PALETTE = (
    *("#3b6fd4", "#f08a24", "#2ca25f", "#dc3f4e", "#8e5bd0", "#17a9bd", "#e667b2", "#a3b021", "#96603d"),
    *("#27408b", "#e3b505", "#0b6e5f", "#a01a58", "#7db4f0", "#f4937e", "#74cf8e", "#bb9cf0", "#5f6b7a"),
    *("#c4530a", "#56750f", "#5b2a86", "#56d6cf", "#c9a26b", "#f0a6d0"),
)


def render(atlas: Atlas, source: str) -> str:
    """`source` says, for the reader, where the graph came from."""
    row_colours, column_colours = colours(atlas.flows)
    most_points = max(len(atlas.graph.rows.facts), len(atlas.graph.columns.facts))
    point_size = float(np.clip(round(300 / np.sqrt(most_points)), 2.5, 7))
    return render_template(
        Path(__file__).with_name("atlas.html"),
        atlas=atlas,
        source=source,
        made_at=datetime.now(UTC),
        verdict=VERDICTS[atlas.verdict],
        held_out_share=HELD_OUT_SHARE,
        colours={"rows": row_colours, "columns": column_colours},
        heat=heat(atlas.flows),
        heat_order=np.argsort(_excess(atlas.flows).argmax(axis=1), kind="stable"),
        rounds=len(atlas.rows.map.frames) - 1,
        point_size=point_size,
        plots=json_item(layout()),
        payload=payload(atlas, row_colours, column_colours),
    )


def colours(flows: Flows) -> tuple[list[str], list[str]]:
    """A row cluster shares its colour with the column cluster that it goes with best."""
    rows, columns = flows.links.shape
    partner = dict(zip(*linear_sum_assignment(_excess(flows), maximize=True), strict=True))
    spare = count(columns)
    palette = list(islice(cycle(PALETTE), rows + columns))
    row_colours = [palette[partner[row] if row in partner else next(spare)] for row in range(rows)]
    return row_colours, palette[:columns]


def _excess(flows: Flows) -> np.ndarray:
    return flows.links - np.outer(flows.links.sum(axis=1), flows.links.sum(axis=0)) / flows.links.sum()


def heat(flows: Flows) -> np.ndarray:
    """From 0, for what chance would give or less, to 1, for the strongest tie or four times chance."""
    return np.log(np.maximum(flows.lift, 1)) / np.log(max(flows.lift.max(), 4))
