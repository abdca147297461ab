-- What a scheduler runs. A later good run by hand mends a failure, if it read the same mapping.
SELECT job, cron, tried_at, CASE WHEN done_at IS NULL OR done_at < tried_at THEN failure END AS failure,
       extract(epoch FROM now() - greatest(tried_at, done_at))::float AS idle_seconds
FROM mednet.timetable, LATERAL (
    SELECT max(finished_at) AS done_at FROM mednet.runs
    WHERE runs.job = timetable.job AND outcome = 'done' AND (path IS NULL OR details ->> 'path' = path)
) AS last
ORDER BY job
