"""How long work reports its progress without knowing who draws it."""

from collections.abc import Iterable
from typing import Protocol, TypeVar

Item = TypeVar("Item")


class Progress(Protocol):
    def __call__(self, items: Iterable[Item], label: str, total: int | None = None) -> Iterable[Item]: ...


def silent(items: Iterable[Item], label: str, total: int | None = None) -> Iterable[Item]:
    return items
