"""Progress bars that are on the screen only while their work lasts."""

from collections.abc import Iterable, Iterator
from operator import length_hint

from rich import progress
from rich.console import Console

from ...gnn.data.progress import Item


class Bars:
    def __init__(self) -> None:
        self._display = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
        )

    def __call__(self, items: Iterable[Item], label: str, total: int | None = None) -> Iterator[Item]:
        task = self._display.add_task(label, total=total or length_hint(items) or None)
        self._display.start()
        try:
            for item in items:
                yield item
                self._display.advance(task)
        finally:
            self._display.remove_task(task)
            if not self._display.tasks:
                self.close()

    def close(self) -> None:
        self._display.stop()
