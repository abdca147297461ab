"""A server's work on accounts. It has threads of its own, so that no feed or event waits behind it."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import IO, TypeVar

from ...etl.personal import TablesBusy
from ...store.site import Site
from ..errors import Unavailable
from ..online.executors import Executor
from .actions import (
    delete_stored_lists,
    erase_rows,
    export_doctor,
    merge_doctors,
    prepare_merge,
    require_erasable,
)
from .finisher import ErasureFinisher, Part

Result = TypeVar("Result")

THREADS, MOST_WAITING = 2, 16
ATTEMPTS = 10  # at tables that are busy: about five seconds
GRAPH_SECONDS, FINISH_SECONDS = 3, 20


class Accounts:
    def __init__(self, site: Site) -> None:
        self._site, self._finisher = site, ErasureFinisher(site.settings)
        self._databases = Executor("a database", THREADS, queue=MOST_WAITING)
        self._neo4j = Executor("Neo4j", THREADS, queue=MOST_WAITING)

    @contextmanager
    def running(self) -> Iterator[None]:
        with self._finisher:
            yield

    async def export(self, doctor_id: str) -> IO[bytes]:
        return await self._run(export_doctor, doctor_id)

    async def merge(self, doctor_id: str, into: str) -> None:
        await self._try_in_graph(prepare_merge, doctor_id, into)
        await self._run(merge_doctors, doctor_id, into, ATTEMPTS)
        await self._try_in_graph(delete_stored_lists, doctor_id)

    async def erase(self, doctor_id: str) -> list[Part]:
        """Gives what may still hold the doctor. The tables do not."""
        await self._run(require_erasable, doctor_id)
        await self._run(erase_rows, doctor_id, ATTEMPTS)
        await self._try_in_graph(delete_stored_lists, doctor_id)
        try:
            return await asyncio.wait_for(asyncio.wrap_future(self._finisher.finish()), FINISH_SECONDS)
        except TimeoutError:
            return ["graph", "home"]

    async def _run(self, action: Callable[..., Result], *arguments: object) -> Result:
        """With no time limit, after which the reply could not say whether it was done."""

        def act() -> Result:
            try:
                return action(self._site, *arguments)
            except TablesBusy as error:
                raise Unavailable(str(error)) from error

        return await self._databases.run(act, None)

    async def _try_in_graph(self, action: Callable[..., None], *arguments: object) -> None:
        """If Neo4j is away, the next sync makes up for it."""
        with suppress(Unavailable):
            await self._neo4j.run(partial(action, self._site, *arguments), GRAPH_SECONDS)
