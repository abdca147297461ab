"""The records of a site that has been running, without the work that they record."""

import json

from .rows import sql


def add_run(site, job, outcome="done", ago="0 s", message=None):
    sql(
        site,
        """INSERT INTO mednet.runs (job, outcome, message, started_at, finished_at)
           SELECT :job, :outcome, :message, moment, moment
           FROM (SELECT now() - CAST(:ago AS interval) AS moment) AS past""",
        job=job,
        outcome=outcome,
        message=message,
        ago=ago,
    )


def add_release(site, outcome="trained", ago="0 s", message=None):
    [(release,)] = sql(
        site,
        """INSERT INTO mednet.releases
               (outcome, message, model, model_folder, horizon_days, data_until, published_at, details)
           VALUES (:outcome, :message, 'popularity', '1', 7, now(), now() - CAST(:ago AS interval), :details)
           RETURNING id""",
        outcome=outcome,
        message=message,
        ago=ago,
        details=json.dumps({"fallback_share": 0.25}),
    )
    site.graph.write(
        """CREATE (:Release {id: $release})
           MERGE (:Doctor {id: 'd'})-[:RECOMMENDED]->(:Question {id: 'q'})""",
        release=release,
    )
