-- Each doctor who was shown a list, the earliest first: whether their period is over, and how many of the
-- shown questions they opened in it, in all and by team. An opening is credited as in the click report.
WITH shown AS NOT MATERIALIZED (
    SELECT * FROM mednet.impressions
    WHERE shown_at BETWEEN :started_at AND coalesce(:ended_at, now())
      AND task = 'view' AND surface <> 'digest' AND (team IS NOT NULL OR NOT :is_interleaved)
), exposed AS (
    SELECT doctor_id, min(shown_at) + :period AS until FROM shown GROUP BY doctor_id
), opened AS (
    SELECT DISTINCT ON (doctor_id, question_id) doctor_id, team
    FROM shown
    JOIN exposed USING (doctor_id)
    JOIN mednet.events AS event USING (doctor_id, question_id)
    LEFT JOIN mednet.attributions AS named USING (doctor_id, question_id, request_id)
    WHERE kind <> 'dismiss' AND shown_at <= until AND event.occurred_at <= until
      AND (event.occurred_at >= shown_at OR event.occurred_at = named.occurred_at)
    ORDER BY doctor_id, question_id, named.request_id IS NULL, event.occurred_at, shown_at DESC
), counts AS (
    SELECT doctor_id, count(*) AS opened, count(*) FILTER (WHERE team = 'live') AS live,
           count(*) FILTER (WHERE team = 'challenger') AS challenger
    FROM opened GROUP BY doctor_id
)
SELECT doctor_id, until <= coalesce(:ended_at, now()) AS is_over,
       coalesce(opened, 0) AS opened, coalesce(live, 0) AS live, coalesce(challenger, 0) AS challenger
FROM exposed LEFT JOIN counts USING (doctor_id)
WHERE doctor_id IN (SELECT id FROM mednet.doctors)
ORDER BY until, doctor_id
