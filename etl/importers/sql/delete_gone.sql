-- A row that was set aside as bad is still in the source, so its stored version stays.
WITH gone AS (
    DELETE FROM {table} AS stored
    WHERE NOT EXISTS (SELECT FROM ({given}) AS given WHERE {same_key})
    RETURNING 1
)
SELECT (SELECT count(*) FROM gone), (SELECT count(*) FROM {table})
