"""An experiment from its start to its rollback, with simulated visitors who open what is on their topics."""

import json
import random
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

from mednet.store.releases import all_releases, live_release
from support.homes import run_in_process as mednet
from support.rows import sql
from support.waiting import wait_for

# The site has too few readers for a verdict, so each gets two twins.
TWINS = """
    INSERT INTO mednet.doctors (id, specialty, subspecialty)
    SELECT 'twin ' || n || id, specialty, subspecialty FROM mednet.doctors, generate_series(1, 2) AS n
    WHERE id ~ '^d[0-9]+$' AND status = 'active';
    INSERT INTO mednet.activity SELECT twin.id, question_id, 'view', occurred_at FROM mednet.activity
    JOIN mednet.doctors AS twin ON twin.id IN ('twin 1' || doctor_id, 'twin 2' || doctor_id)
    WHERE kind = 'view' AND hashtext(twin.id || question_id) % 2 = 0"""
FAVOURITES = """
    SELECT doctor_id, topic FROM (
        SELECT doctor_id, topic,
               row_number() OVER (PARTITION BY doctor_id ORDER BY count(*) DESC, topic) AS place
        FROM mednet.activity JOIN mednet.question_topics USING (question_id) GROUP BY 1, 2) AS counted
    WHERE place <= 3"""
AN_HOUR_PASSES = """
    UPDATE mednet.experiments SET started_at = started_at - interval '1 hour' WHERE outcome IS NULL;
    UPDATE mednet.impressions SET shown_at = shown_at - interval '1 hour';
    UPDATE mednet.activity SET occurred_at = occurred_at - interval '1 hour'
    WHERE occurred_at > now() - interval '1 hour'"""


def grouped(rows):
    groups = defaultdict(set)
    for key, value in rows:
        groups[key].add(value)
    return groups


def test_the_default_model_beats_newest_is_promoted_and_is_rolled_back(api, live):
    def reasons():
        return {item["reason"] for item in api.page("d1", fresh=True)["items"]} - {"followed", "predicted"}

    def visit(doctor):
        page, draws = api.page(doctor, record=True, limit=10), random.Random(doctor)
        return [
            {"doctor_id": doctor, "question_id": item["id"], "kind": "view", "request_id": page["request_id"]}
            for item in page["items"]
            if draws.random() < (0.9 if topics[item["id"]] & tastes[doctor] else 0.02)
        ]

    default = next(each for each in all_releases(live) if each.model == "hybrid")
    sql(live, TWINS)
    tastes = grouped(sql(live, FAVOURITES))
    topics = grouped(sql(live, "SELECT question_id, topic FROM mednet.question_topics"))
    mednet("refresh", "--model", "newest")
    challenger = live.home / "models" / default.model_folder
    mednet("experiment", "start", "--from", challenger, "--share", 1, "--interleave", "--hours", 1)
    wait_for(lambda: reasons() > {"new"})

    with ThreadPoolExecutor(16) as pool:
        api.call(
            "POST", "events", json=[event for events in pool.map(visit, list(tastes)) for event in events]
        )
    wait_for(lambda: "mednet_api_waiting_impressions 0.0" in api.get("/metrics").text)
    assert json.loads(mednet("experiment", "status", "--json").stdout)["verdict"] == "undecided"
    sql(live, AN_HOUR_PASSES)
    status = json.loads(mednet("experiment", "status", "--json").stdout)

    assert status["verdict"] == "challenger" and status["low"] > 0, status["sentence"]
    print(status["sentence"])
    assert "The challenger (hybrid) beats the live model (newest)" in mednet("experiment", "promote").stdout
    assert live_release(live).model == "hybrid" and len(reasons() - {"new"}) > 0
    mednet("rollback")
    assert live_release(live).model == "newest" and reasons() == {"new"}
