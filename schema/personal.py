"""How a column says what an export, a merge and an erasure do with the doctor whom it names."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Personal:
    """Goes into a column's `info`, under `personal`.

    By default its rows are exported whole, and a merge moves them, but for those that the kept account has
    too. An erasure deletes them or, if the column may be null, clears it.
    """

    # The id, as SQL, if it may be stored in another spelling.
    read_as: str | None = None
    # If the column holds other ids too: the condition under which it is a doctor's.
    only_if: str | None = None

    # Columns that no export has, since they may tell of someone else.
    withheld: tuple[str, ...] = ()
    exported_if: str = "true"

    # The original of a row that is copied goes with the old account, by the triggers of `doctors`.
    on_merge: Literal["move", "copy", "delete", "leave"] = "move"
    # Two rows that are equal in these columns are one after a merge. By default, the rest of the primary key.
    same_if: tuple[str, ...] | None = None

    # A row that is left is one that a sync must read first.
    on_erasure: Literal["delete", "clear", "leave"] | None = None
    also_cleared: tuple[str, ...] = ()


@dataclass(frozen=True)
class Quoting:
    """Goes into `info`, under `quoting`, for the cause of a failure, which may quote a doctor's id whole.

    Where `anything_if` holds, it may quote any bad value, such as a name or a part of an id.
    """

    anything_if: str = "false"
