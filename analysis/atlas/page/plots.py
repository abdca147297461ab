"""The Bokeh part of the page. Its sources start empty: `maps.js` fills them with what is in view."""

from bokeh.events import RangesUpdate, Reset, SelectionGeometry, Tap
from bokeh.layouts import row
from bokeh.models import (
    ColumnDataSource,
    CustomJS,
    HoverTool,
    LassoSelectTool,
    LayoutDOM,
    Range1d,
    Text,
    WheelZoomTool,
)
from bokeh.plotting import figure

# Bokeh escapes the values that it puts into a tooltip.
TOOLTIP = """<div style="max-width: 300px"><b>@heading</b><div>@detail</div>
<div style="color: #667085">@cluster</div></div>"""


def layout() -> LayoutDOM:
    """Side by side, or one above the other on a narrow screen."""
    maps = _map("rows"), _map("columns")
    return row(*maps, sizing_mode="stretch_width", spacing=16, styles={"flex-wrap": "wrap"})


def _map(side: str) -> figure:
    # The lasso has no renderers, because the script selects, undrawn points too.
    lasso = LassoSelectTool(continuous=False, renderers=[], tags=["for-mouse"])
    zoom = WheelZoomTool(modifiers="ctrl", tags=["for-mouse"])
    plot = figure(
        name=side,
        title=" ",
        height=560,
        styles={"min-width": "min(420px, 100%)", "max-height": "min(115vw, 90vh)"},
        sizing_mode="stretch_width",
        x_range=_range(-0.05, 1.05),
        y_range=_range(-0.03, 1.07),
        x_axis_type=None,
        y_axis_type=None,
        tools=[lasso, "pan", "box_zoom", zoom, "reset", "save"],
        toolbar_location="below",  # above, it would cover the title on a phone
        active_drag=None,
        active_scroll=None,
        outline_line_color="#e4e7ec",
        min_border=0,
        output_backend="webgl",
    )
    plot.toolbar.logo = None
    _add_points(plot, side)
    _add_labels(plot, side)
    for event in (SelectionGeometry, Tap, Reset, RangesUpdate):
        plot.js_on_event(event, CustomJS(code=f"atlas.on.{event.event_name}('{side}', cb_obj)"))
    return plot


def _range(start: float, end: float) -> Range1d:
    """The script reads the whole map's bounds from what a reset restores."""
    return Range1d(start=start, end=end, reset_start=start, reset_end=end)


def _add_points(plot: figure, side: str) -> None:
    source = _source(f"{side}-points", "x", "y", "size", "colour", "alpha", "heading", "detail", "cluster")
    points = plot.scatter(
        size="size", fill_color="colour", fill_alpha="alpha", line_color=None, source=source
    )
    points.update(selection_glyph=None, nonselection_glyph=None)
    plot.add_tools(HoverTool(renderers=[points], tooltips=TOOLTIP, limit=2, visible=False))


def _add_labels(plot: figure, side: str) -> None:
    labels = Text(
        name=f"{side}-label-glyph",
        anchor="center",
        padding=(4, 2),  # pyright: ignore[reportArgumentType]
        border_radius=4,  # pyright: ignore[reportArgumentType]
        text_font_size="11px",
        text_color="#101828",
        background_fill_color="white",
        background_fill_alpha=0.82,
        border_line_color="colour",  # a label may have had to move towards another cluster
        border_line_alpha=0.7,
    )
    plot.add_glyph(_source(f"{side}-labels", "x", "y", "text", "colour"), labels)


def _source(name: str, *columns: str) -> ColumnDataSource:
    return ColumnDataSource({column: [] for column in columns}, name=name)
