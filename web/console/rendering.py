"""From a template and its values to a reply. Users' text stays text."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from secrets import token_hex
from urllib.parse import urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from ...gnn.data.rules import FEWEST_DOCTORS
from ...store.monitoring.health import duration
from .notices import COOKIE, LONGEST_KEPT, Notice, notice_for
from .plots import plot


def link(path: str, /, **query: object) -> str:
    """An id may be any text, so it goes in the query, which no browser or proxy tidies."""
    return f"{path}?{urlencode({name: value for name, value in query.items() if value})}".removesuffix("?")


def redirect(path: str, **query: object) -> RedirectResponse:
    return RedirectResponse(link(path, **query), 303)


def page(request: Request, template: str, status: int = 200, /, **values: object) -> HTMLResponse:
    address = address_of(request)
    notice = notice_for(request, address)
    shared = {
        "viewer": request.state.viewer,
        "path": request.url.path,
        "query": dict(request.query_params),
        "address": address,
        "back": address,  # where its forms lead back to
        "shown": token_hex(8),
        "notice": notice or Notice(),
    }
    response = HTMLResponse(_templates.get_template(f"{template}.html").render(shared | values), status)
    if notice:
        response.delete_cookie(COOKIE)
    return response


def address_of(request: Request) -> str:
    return f"{request.url.path}?{request.url.query}".removesuffix("?")


def own_page(address: str) -> str:
    """The overview, in place of anything that could lead away, such as //host."""
    return address if re.fullmatch(r"/[a-z][!-~]*", address) else "/"


def as_sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:].removesuffix('.')}."


def listed(names: Sequence[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def _ago(at: datetime) -> str:
    """A site's clock may be a little ahead of ours."""
    seconds = (datetime.now(UTC) - at).total_seconds()
    return f"{duration(max(seconds, 0))} ago" if seconds > -60 else f"{duration(-seconds)} from now"


def _with_code(line: str) -> Markup:
    """The product's messages put commands in backticks."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(line))))


_templates = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals.update(link=link, plot=plot, fewest=FEWEST_DOCTORS, longest=LONGEST_KEPT)  # pyright: ignore[reportArgumentType, reportCallIssue]
_templates.filters.update(
    number="{:,.0f}".format,
    percent=lambda share, digits=1: "" if share is None else f"{share:.{digits}%}",
    moment=lambda at: f"{at.astimezone(UTC):%Y-%m-%d %H:%M} UTC",
    duration=duration,
    ago=_ago,
    with_code=_with_code,
)
