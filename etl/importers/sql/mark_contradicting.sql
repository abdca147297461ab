WITH stored AS (
    SELECT DISTINCT ON ({key}) * FROM {staged}
    WHERE {good} AND ({key}) IN (SELECT {key} FROM {staged} GROUP BY {key} HAVING count(*) > 1)
    ORDER BY {key}, line
)
UPDATE {staged} AS given
SET bad_column = '{column}',
    problem = 'is also on {unit} ' || mod(stored.line, {lines_of_a_part})
        || CASE WHEN stored.line / {lines_of_a_part} <> given.line / {lines_of_a_part} THEN ' of an earlier part' ELSE '' END
        || ', with other values'
FROM stored
WHERE {same_key} AND given.problem IS NULL AND NOT given.is_deleted
    AND ROW({given_details}) IS DISTINCT FROM ROW({stored_details})
