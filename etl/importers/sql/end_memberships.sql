WITH ended AS (
    DELETE FROM {table} AS stored USING {staged} AS given WHERE given.is_deleted AND {same_key}
    RETURNING stored.*
)
SELECT (SELECT count(*) FROM ended), count(*), min(line) FROM {staged} AS given
WHERE is_deleted AND NOT EXISTS (SELECT FROM ended AS stored WHERE {same_key})
