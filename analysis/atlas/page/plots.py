"""The Bokeh part of the page. Its sources start empty: `maps.js` fills them with what is in view."""

from bokeh.events import RangesUpdate, Reset, SelectionGeometry, Tap
from bokeh.layouts import column, row
from bokeh.models import (
    ColumnDataSource,
    CustomJS,
    HoverTool,
    LassoSelectTool,
    LayoutDOM,
    RadioButtonGroup,
    Range1d,
    Slider,
    Text,
    TextInput,
    WheelZoomTool,
)
from bokeh.plotting import figure

# Bokeh escapes the values that it puts into a tooltip.
TOOLTIP = """<div style="max-width: 300px"><b>@heading</b><div>@detail</div>
<div style="color: #667085">@cluster</div></div>"""


def layout(rounds: int, point_size: float, has_model: bool) -> LayoutDOM:
    maps = row(_map("rows"), _map("columns"), sizing_mode="stretch_width", spacing=16)
    return column(_controls(rounds, point_size, has_model), maps, sizing_mode="stretch_width", spacing=8)


def _controls(rounds: int, point_size: float, has_model: bool) -> LayoutDOM:
    search = TextInput(name="search", placeholder="Search by id, title, topic or specialty", align="end")
    search.update(sizing_mode="stretch_width")
    search.js_on_change("value_input", CustomJS(code="atlas.search(cb_obj.value_input)"))
    sliders = [
        Slider(name="round", title="Round", start=0, end=rounds, value=rounds, step=1, width=220),
        Slider(name="size", title="Point size", start=1, end=12, value=point_size, step=0.5, width=160),
    ]
    for slider in sliders:
        slider.js_on_change("value", CustomJS(code="atlas.draw()"))
    view = RadioButtonGroup(name="view", labels=["Co-embedding", "Model's embeddings"], active=0, align="end")
    view.update(visible=has_model)
    view.js_on_change("active", CustomJS(code="atlas.draw()"))
    return row(search, *sliders, view, sizing_mode="stretch_width", spacing=20)


def _map(side: str) -> figure:
    lasso = LassoSelectTool(continuous=False, renderers=[])  # the script selects, undrawn points too
    zoom = WheelZoomTool(modifiers="ctrl")
    plot = figure(
        name=side,
        title=" ",
        height=560,
        sizing_mode="stretch_width",
        x_range=Range1d(start=-0.05, end=1.05),
        y_range=Range1d(start=-0.03, end=1.07),
        x_axis_type=None,
        y_axis_type=None,
        tools=[lasso, "pan", "box_zoom", zoom, "reset", "save"],
        toolbar_location="above",
        active_drag=lasso,
        active_scroll=zoom,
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


def _add_points(plot: figure, side: str) -> None:
    source = _source(f"{side}-points", "x", "y", "size", "colour", "alpha", "heading", "detail", "cluster")
    points = plot.scatter(
        size="size", fill_color="colour", fill_alpha="alpha", line_color=None, source=source
    )
    points.update(selection_glyph=None, nonselection_glyph=None)
    plot.add_tools(HoverTool(renderers=[points], tooltips=TOOLTIP, limit=2, visible=False))


def _add_labels(plot: figure, side: str) -> None:
    labels = Text(
        anchor="center",
        padding=(4, 2),  # pyright: ignore[reportArgumentType]
        border_radius=4,  # pyright: ignore[reportArgumentType]
        text_font_size="11px",
        text_color="#101828",
        background_fill_color="white",
        background_fill_alpha=0.82,
    )
    plot.add_glyph(_source(f"{side}-labels", "x", "y", "text"), labels)


def _source(name: str, *columns: str) -> ColumnDataSource:
    return ColumnDataSource({column: [] for column in columns}, name=name)
