"""Commands that read recommendations."""

import uuid
from collections.abc import Callable
from itertools import islice
from typing import Annotated, Literal, TypeVar

import typer

from .output import Format, open_site, print_rows

Value = TypeVar("Value")

app = typer.Typer()
PANEL = "Lists"
TABLE_ROWS = 500


@app.command(rich_help_panel=PANEL)
def recommend(
    doctors: Annotated[list[str] | None, typer.Argument(metavar="DOCTOR...", show_default=False)] = None,
    everyone: Annotated[bool, typer.Option("--all", help="Every doctor's list.")] = False,
    task: Annotated[Literal["view", "answer"], typer.Option(help="What the doctor is to do.")] = "view",
    k: Annotated[int | None, typer.Option(min=1, help="At most this many.", show_default="all")] = None,
    format: Format = Format.table,
) -> None:
    """Show doctors' published lists, as an app reads them."""
    if bool(doctors) == everyone:
        raise typer.BadParameter("name some doctors, or give --all")
    from ...serving.feeds import FeedRow, all_doctor_ids, check_readable, read_feeds

    with open_site() as site:
        check_readable(site.graph, doctors or [])
        ids = list(dict.fromkeys(doctors)) if doctors else all_doctor_ids(site.graph)
        print_rows(FeedRow._fields, read_feeds(site.graph, ids, task, min(k or 2**31, 2**31 - 1)), format)


@app.command(rich_help_panel=PANEL)
def experts(
    questions: Annotated[list[str] | None, typer.Argument(metavar="QUESTION...", show_default=False)] = None,
    by: Annotated[
        Literal["chance", "knowledge"] | None,
        typer.Option(help="Of answering, or of the subject.", show_default="chance"),
    ] = None,
    text: Annotated[str | None, typer.Option(help="Who knows about this? In place of questions.")] = None,
    k: Annotated[int, typer.Option(min=1, max=10_000, help="How many doctors for each question.")] = 10,
    format: Format = Format.table,
) -> None:
    """Rank the likeliest answerers of questions, or those who know most, whatever their load."""
    if bool(questions) == (text is not None):
        raise typer.BadParameter("name some questions, or give --text")
    if by == "chance" and not questions:
        raise typer.BadParameter("a text is ranked by knowledge alone; leave out --by")
    with open_site() as site:
        if questions and by != "knowledge":
            from ...serving.experts import find_experts

            rows = find_experts(site, questions, k)
        else:
            from ...serving.knowledge.lookup import find_specialists

            rows = find_specialists(site, questions or [], text, k)
    print_rows(["question_id", "doctor_id", "rank", "score", "name", "reason"], rows, format)


@app.command(rich_help_panel=PANEL)
def related(
    questions: Annotated[list[str], typer.Argument(metavar="QUESTION...", show_default=False)],
    k: Annotated[int, typer.Option(min=1, max=10_000, help="How many for each question.")] = 10,
    format: Format = Format.table,
) -> None:
    """Show the questions that are most like some, by words, topics, papers and readers."""
    from ...serving.related import find_related

    with open_site() as site:
        print_rows(
            ["question_id", "related_id", "rank", "score", "title"], find_related(site, questions, k), format
        )


@app.command(rich_help_panel=PANEL)
def search(
    text: Annotated[str, typer.Argument(help='Words, shorthand and "quoted phrases".', show_default=False)],
    k: Annotated[int, typer.Option(min=1, max=10_000, help="At most this many.")] = 10,
    format: Format = Format.table,
) -> None:
    """Find questions by their titles, bodies and answers."""
    _print_found("search", text, k, format)


@app.command(rich_help_panel=PANEL)
def similar(
    text: Annotated[str, typer.Argument(show_default=False)],
    k: Annotated[int, typer.Option(min=1, max=10_000, help="At most this many.")] = 10,
    format: Format = Format.table,
) -> None:
    """Has this been asked already? Show the questions that are most like a text."""
    _print_found("similar", text, k, format)


def _print_found(method: str, text: str, k: int, format: Format) -> None:
    from ...etl.values import UNSTORABLE
    from ...serving.search.encoding import encode_site
    from ...serving.search.labels import FOR_ANYONE
    from ...serving.search.searcher import Searcher
    from ...text.search.words import Filter

    with open_site() as site:
        engine = Searcher(site, encode_site(site)).engine
    hits = getattr(engine, method)(UNSTORABLE.sub("", text), Filter(FOR_ANYONE), k)
    rows = [(hit.id, rank, hit.score, hit.title) for rank, hit in enumerate(hits, 1)]
    print_rows(["question_id", "rank", "score", "title"], rows, format)


@app.command(rich_help_panel=PANEL)
def digest(
    doctors: Annotated[list[str] | None, typer.Argument(metavar="[DOCTOR]...", show_default="all")] = None,
    k: Annotated[int, typer.Option(min=1, max=1000, help="How many questions for each doctor.")] = 10,
    record: Annotated[bool, typer.Option("--record", help="Note them as sent, so none is repeated.")] = False,
    send_id: Annotated[
        str | None, typer.Option(help="Record them under this name. Run again, it gives the same.")
    ] = None,
    answered: Annotated[
        bool | None,
        typer.Option("--answered/--unanswered", help="Only such questions.", show_default="answered first"),
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Only questions asked or last answered after this.")
    ] = None,
    format: Format = Format.table,
) -> None:
    """Show what to e-mail. It is written as doctors are ranked."""
    from ...etl.values import read_id, read_time
    from ...serving.feeds import FeedRow
    from ...serving.mail.digests import Send, digest_rows

    name = _read("--send-id", send_id, read_id) or (uuid.uuid4().hex if record else None)
    send = Send(name, k, answered, _read("--since", since, read_time))
    with open_site() as site:
        entries = digest_rows(site, send, doctors or [])
        if format != Format.table:
            return print_rows(FeedRow._fields, entries, format)
        while rows := list(islice(entries, TABLE_ROWS)):  # what is recorded must not wait for the end
            print_rows(FeedRow._fields, rows)


def _read(option: str, given: str | None, reader: Callable[[str], Value | None]) -> Value | None:
    try:
        value = None if given is None else reader(given)
    except ValueError as error:
        raise typer.BadParameter(f"it {error}", param_hint=option) from None
    if given is not None and value is None:
        raise typer.BadParameter("it is empty", param_hint=option)
    return value
