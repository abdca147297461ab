-- A line that says nothing of `audience` has null here, and one that opens the question has an empty text.
WITH known AS (
    SELECT DISTINCT ON (id) id, audience FROM (
        SELECT id, audience, false AS is_held FROM {table}
        UNION ALL
        SELECT parent_id, fields ->> 'audience', true FROM mednet.held_rows
        WHERE table_name = '{name}' AND parent_table = '{name}'
    ) AS versions
    WHERE audience <> '' ORDER BY id, is_held
), said AS (
    UPDATE {staged} SET audience = NULL WHERE audience = ''
)
UPDATE {staged} AS given SET audience = known.audience
FROM known WHERE known.id = given.id AND given.audience IS NULL
