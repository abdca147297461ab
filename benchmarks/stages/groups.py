"""Feeds and searches with a fifth of the questions closed, beside the same server with none."""

import time
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from . import api
from .measuring import Bench, Row
from .visitors import Call, Visitors

GROUPS, CLOSED_SHARE = 50, 0.2
TURNS = 12  # each way; with fewer, the drift of the machine is as large as a tenth
SEARCHES = 10  # a second
_GROUP = f"'group ' || abs(hashtext({{}})) % {GROUPS}"
# Every reader is in up to three groups, so that no feed is spared the work.
JOIN = f"""
    INSERT INTO mednet.doctor_groups
    SELECT DISTINCT doctor_id, {_GROUP.format("doctor_id || n")}
    FROM (SELECT DISTINCT doctor_id FROM mednet.activity) AS readers, generate_series(1, 3) AS n
    ON CONFLICT DO NOTHING"""
CLOSE = f"""
    UPDATE mednet.questions SET audience = {_GROUP.format("id")}
    WHERE abs(hashtext(id || 'closed')) % 100 < {100 * CLOSED_SHARE}"""
OPEN = "UPDATE mednet.questions SET audience = NULL WHERE audience LIKE 'group %'"
LEAVE = "DELETE FROM mednet.doctor_groups WHERE name LIKE 'group %'"
AUDIENCES = "SELECT id, audience FROM mednet.questions WHERE audience IS NOT NULL"


def closed_groups(bench: Bench) -> Iterator[Row]:
    """In turns, so that a drift of the machine falls on both."""
    bench.sql(JOIN)
    calls = defaultdict[tuple[str, str], list[Call]](list)
    try:
        with api.serving(bench) as server:
            visitors = api.warm_visitors(bench, server)
            for change in (OPEN, CLOSE, CLOSE, OPEN) * (TURNS // 2):
                bench.sql(change)
                _settle(visitors)
                for stage, found in _measure(visitors, bench.minutes * 60 / TURNS).items():
                    calls[stage, change] += found
        bench.sql(CLOSE)
        closed = dict(bench.sql(AUDIENCES))
    finally:
        bench.sql(OPEN)
        bench.sql(LEAVE)
    for stage in dict.fromkeys(stage for stage, _ in calls):
        items = [item for call in calls[stage, CLOSE] if call.status == 200 for item in call.reply["items"]]
        share = np.mean([item["id"] in closed for item in items])
        note = f"{len(closed):,} closed, against none; they are {share:.1%} of {len(items):,} items"
        yield Row(f"{stage}, median", _median(calls[stage, CLOSE]), None, _median(calls[stage, OPEN]), note)


def _settle(visitors: Visitors) -> None:
    """Until the ranker and the searcher have taken the change in."""
    visitors.feed(visitors.anyone(), "?fresh=true")
    with visitors.coming(api.FEEDS, 0, SEARCHES):
        time.sleep(api.WARM_UP_SECONDS * 2)


def _measure(visitors: Visitors, seconds: float) -> dict[str, list[Call]]:
    quiet = visitors.feeds_in_turn(seconds / 2)
    with visitors.coming(api.FEEDS, api.EVENTS) as loaded:
        time.sleep(seconds)
    with visitors.coming(0, 0, SEARCHES) as searching:
        time.sleep(seconds / 2)
    return {
        "a feed on a quiet server": quiet,
        f"{api.FEEDS} feeds a second, beside events": loaded.of("feed"),
        "a search": searching.of("search"),
    }


def _median(calls: list[Call]) -> float:
    """A refusal or a stored list is quick, and must not flatter it."""
    is_whole = (call.status == 200 and call.reply.get("source", "live") == "live" for call in calls)
    return float(np.median(np.where(list(is_whole), [call.seconds for call in calls], np.inf)))
