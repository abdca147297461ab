"""Finding a doctor; what they see and saw, and why; and what they offer as an expert."""

import asyncio
from typing import Any

from fastapi import Request, Response
from sqlalchemy import Connection

from ...gnn.data.relations import Task
from ...serving.editing import doctors, requests
from ...serving.editing.paths import Hop, path_behind
from ...serving.online.pages import Cursor, FeedQuery, Item
from ...serving.online.writes import stances
from ...serving.wording import UNNAMED_SENTENCES
from ...store.experiments import all_experiments
from ..api.fields import Id, Line
from .backend import Console
from .edits import MainPageNumber, PageNumber
from .guard import console_router
from .rendering import page

router = console_router()
SHOWN, RANKED = 10, 30  # anonymous questions are taken out in between


@router.get("/doctors")
async def find(
    request: Request, console: Console, q: Line = "", group: Line = "", number: MainPageNumber = 1
) -> Response:
    if words := q.strip():
        found = await console.read(doctors.find_doctors, words, number)
    elif group:
        found = await console.read(doctors.group_members, group, number)
    else:
        found = await console.read(doctors.busiest_doctors, number)
    loads = await console.read(requests.loads_of, console.site.settings, [each.id for each in found.rows])
    return page(request, "doctors", found=found, loads=loads, words=words, group=group)


@router.get("/doctor")
async def doctor(
    request: Request,
    console: Console,
    id: Id,
    task: Task = "view",
    q: Line = "",
    shown: PageNumber = 1,
    asked: PageNumber = 1,
    papers: PageNumber = 1,
) -> Response:
    found, query = await console.read(doctors.read_doctor, id), FeedQuery(id, task, RANKED, Cursor(), ())
    feed, earlier, record, written, topics, latest = await asyncio.gather(
        console.ranked(console.service.feed(query, fresh=False, surface=None)),
        console.read(doctors.shown_to, id, q.strip(), shown),
        console.read(requests.record_of, id, asked),
        console.read(doctors.papers_of, id, papers),
        console.read(stances, id),
        console.read(all_experiments, 1),
    )
    reaching = [each for each in latest if not each.outcome and each.assignment.reaches([id]).all()]
    return page(
        request,
        "doctor",
        doctor=found,
        task=task,
        source=feed and feed.ranked.source,
        entries=await console.read(_explained, found, feed.ranked.items) if feed else [],
        earlier=earlier,
        words=q.strip(),
        reasons=UNNAMED_SENTENCES,
        loads=await console.read(requests.loads_of, console.site.settings, [id]),
        record=record,
        papers=written,
        topics=topics,
        experiment=next(iter(reaching), None),
    )


def _explained(connection: Connection, doctor: Any, items: list[Item]) -> list[tuple[Item, list[Hop]]]:
    shown = doctors.without_anonymous(connection, items)[:SHOWN]
    return [(item, path_behind(connection, doctor, item)) for item in shown]
