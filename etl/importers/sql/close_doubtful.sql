-- A row that names a group counts even if it is bad, or if another row names none.
WITH said AS (
    SELECT CASE WHEN starts_with(problem, 'is a stored id with .0') THEN left(id, -2) ELSE id END AS id, audience
    FROM ({given}) AS given WHERE audience IS NOT NULL AND NOT is_deleted
), closed AS (
    SELECT id, CASE WHEN min(audience) = max(audience) THEN min(audience) ELSE '{unreadable}' END AS audience
    FROM said GROUP BY id
)
UPDATE {table} AS stored SET audience = closed.audience
FROM closed WHERE stored.id = closed.id AND stored.audience IS DISTINCT FROM closed.audience
