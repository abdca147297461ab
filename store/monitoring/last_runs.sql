-- Each job's last finished run, when it last succeeded, and the stage that it is in if it runs now.
WITH finished AS (
    SELECT DISTINCT ON (job) job, outcome, message, started_at,
           extract(epoch FROM finished_at - started_at)::float AS seconds
    FROM mednet.runs
    WHERE outcome <> 'running'
    ORDER BY job, finished_at DESC
), totals AS (
    SELECT job,
           max(finished_at) FILTER (WHERE outcome = 'done') AS done_at,
           max(coalesce(details ->> 'stage', 'started')) FILTER (WHERE outcome = 'running') AS running
    FROM mednet.runs
    GROUP BY job
)
SELECT * FROM totals LEFT JOIN finished USING (job) ORDER BY job
