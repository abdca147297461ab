"""The reports' figures. A model has one colour throughout, and baselines are dashed."""

from collections.abc import Collection, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from bokeh.core.property.vectorization import value as bokeh_value
from bokeh.models import ColumnDataSource, CustomJSTickFormatter, HoverTool, Legend, LegendItem, Row
from bokeh.palettes import Category10, Dark2
from bokeh.plotting import figure

COLOURS = (*Category10[10], "#000000", *Dark2[8])
FONT = "system-ui, sans-serif"
# Bokeh hides a line as soon as its name is touched, even by a finger that means to scroll.
LEGEND_STYLE = """
.bk-grid { display: flex; flex-wrap: wrap; width: min(340px, 100vw - 120px); }
.bk-item { margin-right: 8px; }
.bk-glyph { flex: none; }
.bk-label { white-space: normal; overflow-wrap: anywhere; }
@media (pointer: coarse) { :host { pointer-events: none; } }"""


class Plots:
    def __init__(self, models: Sequence[str], baselines: Collection[str]) -> None:
        self._baselines = baselines
        ours = [model for model in models if model not in baselines]
        self._colours = {model: COLOURS[index % len(COLOURS)] for index, model in enumerate(ours)}
        self._colours |= dict(zip(baselines, cycle(reversed(Dark2[8]))))

    def panels(self, rows: pd.DataFrame, by: str, x: str, y: str, **options: Any) -> Any:
        """A plot for each value of `by`, with a line for each model: the mean over seeds."""
        plots = [
            self._lines(part, str(title), x, y, **options) for title, part in rows.groupby(by, sort=False)
        ]
        return _wrapped(plots)

    def reliability(self, rows: pd.DataFrame) -> Any:
        return _wrapped([self._deciles(part) for _, part in rows.groupby(["task", "model"], sort=False)])

    def _deciles(self, rows: pd.DataFrame) -> Any:
        """On a square-root scale, which unlike a logarithmic one has a place for no events."""
        task, model = rows.iloc[0][["task", "model"]]
        drawn = {"line": "expected", "point": "events", "bottom": "low", "top": "high"}
        rows = rows.assign(**{name: np.sqrt(rows[of]) for name, of in drawn.items()})
        source = ColumnDataSource({str(name): column.to_numpy() for name, column in rows.items()})
        tooltips = [("events", "@events"), ("expected", "@expected{0.0}"), ("95%", "@low{0.0} to @high{0.0}")]
        plot, colour = _blank(task, "decile", "events", tooltips), self._colours[model]
        expected = plot.line("decile", "line", source=source, color="grey", width=2, line_dash="dotted")
        plot.segment("decile", "bottom", "decile", "top", source=source, color=colour, width=2)
        points = plot.scatter("decile", "point", source=source, color=colour, size=7)
        plot.hover.renderers = [points]
        _add_legend(plot, {f"expected by {model}": [expected], "happened": [points]})
        counts = plot.text("decile", "top", "events", source=source, anchor="bottom_center", y_offset=-4)
        counts.glyph.update(text_font=bokeh_value(FONT), text_font_size="11px")
        plot.xaxis.ticker, plot.yaxis.ticker.min_interval = list(range(1, 11)), 1
        plot.yaxis.formatter = CustomJSTickFormatter(code="return (tick ** 2).toLocaleString('en')")
        plot.y_range.range_padding = 0.2
        return plot

    def _lines(self, rows: pd.DataFrame, title: str, x: str, y: str, **options: Any) -> Any:
        plot = _blank(title, x, y, [("model", "$name"), (x, "$snap_x"), (y, "$snap_y")], **options)
        entries = {}
        for model, part in rows.groupby("model", sort=False):
            means = part.groupby(x)[y].mean()
            source = ColumnDataSource({"x": means.index.to_numpy(), "y": means.to_numpy(float)})
            colour, dash = self._colours[str(model)], "dashed" if model in self._baselines else "solid"
            line = plot.line("x", "y", source=source, color=colour, width=2, line_dash=dash, name=model)
            points = plot.scatter("x", "y", source=source, color=colour, size=3, name=model)
            entries[str(model)] = [line, points]
        _add_legend(plot, entries)
        return plot


def _add_legend(plot: Any, entries: dict[str, list[Any]]) -> None:
    items = [LegendItem(label=bokeh_value(name), renderers=drawn) for name, drawn in entries.items()]
    legend = Legend(items=items, click_policy="hide", border_line_color=None, stylesheets=[LEGEND_STYLE])
    legend.update(label_text_font=FONT, label_text_font_size="11px", glyph_height=14, label_height=14)
    plot.add_layout(legend, "below")


def _wrapped(plots: list[Any]) -> Row:
    """Two abreast, or one above the other on a narrow screen."""
    for plot in plots:
        plot.styles = {"min-width": "max(40%, min(420px, 100%))", "max-width": "600px"}
    return Row(children=plots, sizing_mode="stretch_width", spacing=20, styles={"flex-wrap": "wrap"})


def _blank(title: str, x: str, y: str, tooltips: list[tuple[str, str]], **options: Any) -> Any:
    plot: Any = figure(
        title=title, frame_height=260, sizing_mode="stretch_width", tools="box_zoom,reset", **options
    )
    plot.add_tools(HoverTool(tooltips=tooltips))
    plot.toolbar.active_drag = None  # an active tool would take the swipe that scrolls the page
    plot.xaxis.axis_label, plot.yaxis.axis_label = x.replace("_", " "), y.replace("_", " ")
    plot.axis.axis_label_text_font_style = "normal"
    plot.title.text_font = plot.axis.axis_label_text_font = plot.axis.major_label_text_font = FONT
    plot.toolbar.logo, plot.toolbar.autohide = None, True
    return plot
