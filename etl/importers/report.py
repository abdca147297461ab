"""What an import did."""

from dataclasses import dataclass, field


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@dataclass
class TableCounts:
    read: int = 0
    added: int = 0
    changed: int = 0
    deleted: int = 0
    merged: int = 0  # rows that proved to be the same paper as another
    held: int = 0  # rows of other tables that went with the deleted ones, and return if they do
    restored: int = 0  # held rows that have returned
    erased: int = 0  # rows left out because they belong to an erased doctor
    taken_up: int = 0  # rows that had been set aside or passed over until their parent came

    def __str__(self) -> str:
        rare = {"changed": self.changed, "deleted": self.deleted, "of other tables held": self.held}
        rare |= {"merged into others": self.merged, "restored": self.restored, "taken up": self.taken_up}
        rare |= {"of erased doctors left out": self.erased}
        parts = [f"{count:,} {what}" for what, count in rare.items() if count]
        return ", ".join([f"{counted(self.read, 'row')} read", f"{self.added:,} added", *parts])


@dataclass
class ImportReport:
    tables: dict[str, TableCounts] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    set_aside: int = 0

    def lines(self) -> list[str]:
        return [f"{name}: {counts}" for name, counts in self.tables.items()] + self.notes
