"""Templates for every page of the product: users' text stays text, and nothing is fetched from a network."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup


def render_template(template: Path, **values: object) -> str:
    """It may include the files beside it, and call `bokeh()` for that library's scripts."""
    templates = Environment(
        loader=FileSystemLoader(template.parent), autoescape=True, undefined=StrictUndefined
    )
    templates.filters |= {"number": "{:,.0f}".format, "percent": "{:.0%}".format}
    # Bokeh defines a model before it refers to it, so keys must not be sorted.
    templates.policies["json.dumps_kwargs"] = {}
    return templates.get_template(template.name).render(values, bokeh=_bokeh_scripts)


def _bokeh_scripts(*extras: str) -> Markup:
    from bokeh.resources import Resources  # slow, and some pages have no plot

    components: list = ["bokeh", *(f"bokeh-{extra}" for extra in extras)]
    return Markup(Resources("inline", components=components, log_level="warn").render_js())
