"""What the user may choose about an import."""

import io
from dataclasses import dataclass
from datetime import UTC, tzinfo
from enum import StrEnum
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from ..errors import EtlError


class DateOrder(StrEnum):
    DAY_FIRST = "day-first"
    MONTH_FIRST = "month-first"


@dataclass(frozen=True)
class ImportOptions:
    encoding: str = "utf-8-sig"
    dates: DateOrder | None = None
    timezone: str = "UTC"  # of times that name no zone
    bad_rows: Path | None = None  # where to set bad rows aside; without it, one bad row refuses the import
    allow_deletes: bool = False  # lifts the guard on mirrored tables
    full: bool = False  # reads appended tables from their beginning

    def __post_init__(self) -> None:
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except LookupError as error:
            raise EtlError(f"Unknown encoding {self.encoding!r}; try cp1252, latin-1 or utf-16.") from error
        try:
            _ = self.zone
        except (ZoneInfoNotFoundError, ValueError, OSError) as error:
            raise EtlError(f"Unknown time zone {self.timezone!r}; use a name like Europe/Paris.") from error

    @property
    def zone(self) -> tzinfo:
        return UTC if self.timezone.upper() == "UTC" else ZoneInfo(self.timezone)
