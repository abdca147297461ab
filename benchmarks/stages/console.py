"""The console's pages, on a site with many simulated impressions and an interleaved experiment."""

import statistics
import time
from collections.abc import Iterator
from functools import partial

import httpx

from mednet.store.keys import add_key

from .measuring import Bench, Row, command, seconds
from .visitors import Server

IMPRESSIONS = 10_000_000  # at scale 1
LOADS = 20
# Half a million pages of 20 over the site's last four weeks. Each leads with a question that was then read.
SHOW = """
    SET LOCAL mednet.ranked_live = on;
    INSERT INTO mednet.impressions
        (doctor_id, question_id, shown_at, surface, position, request_id, reason, team)
    SELECT doctor_id, CASE position WHEN 1 THEN question_id ELSE others[1 + floor(random() * 2000)] END,
           shown_at, (ARRAY['feed', 'feed', 'sidebar'])[1 + page % 3], position, 'simulated ' || page,
           (ARRAY['similar', 'topic', 'specialty', 'trending', 'new'])[1 + (page + position) % 5],
           (ARRAY['live', 'challenger', 'both'])[1 + floor(random() * 3)]
    FROM (
        SELECT row_number() OVER () AS page, doctor_id, question_id,
               max(occurred_at) OVER () - random() * interval '28 days' AS shown_at
        FROM (SELECT * FROM mednet.activity WHERE kind = 'view'
              ORDER BY occurred_at DESC LIMIT {pages}) AS read
    ) AS pages, generate_series(1, 20) AS position,
    (SELECT ARRAY(SELECT id FROM mednet.questions ORDER BY created_at DESC LIMIT 2000)) AS newest (others)
    WHERE cardinality(others) = 2000 OR position = 1"""
BACKDATE = """
    UPDATE mednet.experiments
    SET is_simulated = true, started_at = (SELECT min(shown_at) FROM mednet.impressions)
    WHERE outcome IS NULL"""
QUESTIONS = (
    "SELECT question_id FROM mednet.routes WHERE outcome IS NULL GROUP BY 1 ORDER BY random() LIMIT {}"
)
COUNTED = """
    SELECT name, seconds FROM mednet.summaries
    WHERE name IN ('clicks', 'answering') OR content ->> 'state' = 'running'"""
DOCTORS = "SELECT doctor_id FROM mednet.impressions GROUP BY 1 ORDER BY count(*) DESC LIMIT {}"


def console(bench: Bench) -> Iterator[Row]:
    if not bench.sql("SELECT 1 FROM mednet.impressions WHERE request_id = 'simulated 1' LIMIT 1"):
        bench.sql(SHOW.format(pages=round(IMPRESSIONS * bench.scale / 20)))
        bench.sql("ANALYZE mednet.impressions")
    if not bench.sql("SELECT 1 FROM mednet.experiments WHERE outcome IS NULL"):
        start = "experiment", "start", "--model", "newest", "--share", 1, "--interleave"
        yield Row("experiment start, interleaved", *command(*start))
    bench.sql(f"{BACKDATE}; DELETE FROM mednet.summaries WHERE name IN ('clicks', 'answering')")
    key, [(count,)] = (
        add_key(bench.site, f"benchmark {time.time_ns()}", "editor"),
        bench.sql("SELECT count(*) FROM mednet.impressions"),
    )
    pages = _pages(bench)
    with Server(bench.site) as server, httpx.Client(base_url=f"http://127.0.0.1:{server.port}") as browser:
        browser.post("/sign-in", data={"key": key})
        yield Row("pages, while the figures are first counted", _slowest(browser, pages), note="the slowest")
        while len(counts := bench.sql(COUNTED)) < 3:
            time.sleep(1)
        yield from (Row(f"  counting {name}", took, note=f"{count:,} impressions") for name, took in counts)
        for name, addresses in pages.items():
            times = [_load(browser, addresses[turn % len(addresses)]) for turn in range(LOADS)]
            yield Row(
                name, max(times), note=f"the slowest of {LOADS}; median {statistics.median(times):.2f} s"
            )
    yield Row("experiment stop", *command("experiment", "stop"))


def _pages(bench: Bench) -> dict[str, list[str]]:
    return {
        "Overview": ["/"],
        "Questions": ["/questions", "/questions?page=2", "/questions?q=cancer"],
        "A question": [f"/question?id={id}" for (id,) in bench.sql(QUESTIONS.format(LOADS))],
        "Doctors": ["/doctors", "/doctors?q=oncology", "/doctors?q=nobody"],
        "A doctor, of the busiest": [f"/doctor?id={id}" for (id,) in bench.sql(DOCTORS.format(LOADS))],
        "Models": ["/models"],
        "Atlas": ["/atlas"],
        "Changes": ["/edits"],
    }


def _slowest(browser: httpx.Client, pages: dict[str, list[str]]) -> float:
    return max(_load(browser, addresses[-1]) for addresses in pages.values())


def _load(browser: httpx.Client, address: str) -> float:
    return seconds(partial(_read, browser, address))


def _read(browser: httpx.Client, address: str) -> None:
    if "The model is not ready" in browser.get(address, timeout=60).raise_for_status().text:
        print(f"{address} came without the model's part")
