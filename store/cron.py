"""Cron lines, in UTC, read as cron reads them: 0 and 7 are Sunday, and of two day fields either may match."""

from datetime import UTC, datetime

from cronsim import CronSim, CronSimError

OFF = "off"
NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


def next_time(line: str, after: datetime) -> datetime:
    return next(CronSim(NICKNAMES.get(line, line), after.astimezone(UTC)))


def checked_line(line: str) -> str:
    line = line.strip().lower()
    try:
        if line != OFF:
            next_time(line, datetime.now(UTC))
    except (CronSimError, StopIteration) as error:
        cause = str(error).lower() or "it never comes round"
        raise ValueError(f"{cause}; give a cron line such as `0 3 * * *`, or `off`") from None
    return line
