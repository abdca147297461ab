from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mednet.store.cron import checked_line, next_time

THURSDAY = datetime(2026, 1, 1, 12, 0, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("* * * * *", "Thu 01 12:01"),
        ("*/15 * * * *", "Thu 01 12:15"),
        ("0 6 * * 0", "Sun 04 06:00"),
        ("0 6 * * 7", "Sun 04 06:00"),
        ("0 6 * * 1", "Mon 05 06:00"),
        ("0 6 * JAN Sat", "Sat 03 06:00"),
        ("0 6 15 * 5", "Fri 02 06:00"),
        (" @Weekly ", "Sun 04 00:00"),
    ],
)
def test_a_line_means_what_it_means_in_cron(line, expected):
    assert f"{next_time(checked_line(line), THURSDAY):%a %d %H:%M}" == expected


@given(st.datetimes(datetime(2020, 1, 1), datetime(2040, 1, 1)), st.integers(-12, 14))
def test_a_nightly_job_comes_within_a_day_at_its_utc_hour_in_any_zone(moment, offset):
    after = moment.replace(tzinfo=timezone(timedelta(hours=offset)))

    due = next_time("0 3 * * *", after)

    assert timedelta(0) < due - after <= timedelta(days=1)
    assert f"{due.astimezone(UTC):%H:%M:%S}" == "03:00:00"
