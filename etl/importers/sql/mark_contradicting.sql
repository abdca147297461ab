WITH stored AS (
    SELECT DISTINCT ON ({key}) * FROM {staged}
    WHERE NOT is_bad AND ({key}) IN (SELECT {key} FROM {staged} GROUP BY {key} HAVING count(*) > 1)
    ORDER BY {key}, line
)
UPDATE {staged} AS given SET is_bad = true
FROM stored
WHERE {same_key} AND NOT given.is_bad AND ROW({given_details}) IS DISTINCT FROM ROW({stored_details})
RETURNING given.line, given.{column}, 'is also on {unit} ' || stored.line || ', with other values', to_json(given)
