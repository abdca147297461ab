"""The reports' figures. A model has one colour throughout, and baselines are dashed."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from bokeh.core.property.vectorization import value as bokeh_value
from bokeh.layouts import column, row
from bokeh.models import ColumnDataSource, HoverTool, Legend, LegendItem, Slope
from bokeh.palettes import Category10, Dark2
from bokeh.plotting import figure

from ..study.comparison import BASELINES

COLOURS = (*Category10[10], "#000000", *Dark2[8])
FONT = "system-ui, sans-serif"


class Plots:
    def __init__(self, models: Sequence[str]) -> None:
        ours = [model for model in models if model not in BASELINES]
        self._colours = {model: COLOURS[index % len(COLOURS)] for index, model in enumerate(ours)}
        self._colours |= dict(zip(BASELINES, reversed(Dark2[8]), strict=False))

    def panels(self, rows: pd.DataFrame, by: str, x: str, y: str, **options: Any) -> Any:
        """A plot for each value of `by`, two abreast, with a line for each model: the mean over seeds."""
        plots = [
            self._lines(part, str(title), x, y, **options) for title, part in rows.groupby(by, sort=False)
        ]
        return column([row(plots[start : start + 2]) for start in range(0, len(plots), 2)])

    def reliability(self, rows: pd.DataFrame) -> Any:
        """On logarithmic axes, which cannot show a decile that had no event."""
        rows = rows[(rows["predicted"] > 0) & (rows["observed"] > 0)]
        layout = self.panels(rows, "task", "predicted", "observed", x_axis_type="log", y_axis_type="log")
        for plot in layout.select({"type": figure}):
            plot.add_layout(Slope(gradient=1, y_intercept=0, line_color="grey", line_dash="dotted"))
        return layout

    def _lines(self, rows: pd.DataFrame, title: str, x: str, y: str, **options: Any) -> Any:
        plot = _blank(title, x, y, **options)
        entries = []
        for model, part in rows.groupby("model", sort=False):
            means = part.groupby(x)[y].mean()
            source = ColumnDataSource({"x": means.index.to_numpy(), "y": means.to_numpy(float)})
            colour, dash = self._colours[str(model)], "dashed" if model in BASELINES else "solid"
            line = plot.line("x", "y", source=source, color=colour, width=2, line_dash=dash, name=model)
            points = plot.scatter("x", "y", source=source, color=colour, size=3, name=model)
            entries.append(LegendItem(label=bokeh_value(str(model)), renderers=[line, points]))
        legend = Legend(items=entries, ncols=3, click_policy="hide", border_line_color=None, spacing=2)
        legend.update(label_text_font=FONT, label_text_font_size="11px", glyph_height=14, label_height=14)
        plot.add_layout(legend, "below")
        return plot


def _blank(title: str, x: str, y: str, **options: Any) -> Any:
    plot: Any = figure(title=title, frame_width=470, frame_height=260, tools="box_zoom,reset", **options)
    plot.add_tools(HoverTool(tooltips=[("model", "$name"), (x, "$snap_x"), (y, "$snap_y")]))
    plot.xaxis.axis_label, plot.yaxis.axis_label = x.replace("_", " "), y.replace("_", " ")
    plot.axis.axis_label_text_font_style = "normal"
    plot.title.text_font = plot.axis.axis_label_text_font = plot.axis.major_label_text_font = FONT
    plot.toolbar.logo, plot.toolbar.autohide = None, True
    return plot
