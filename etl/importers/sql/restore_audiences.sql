-- Whatever its time is now. A new question under an old id is better closed than a returning one open.
WITH released AS (
    DELETE FROM mednet.held_rows
    WHERE table_name = '{name}' AND parent_table = '{name}' AND parent_id IN (SELECT id FROM {table})
    RETURNING parent_id, fields ->> 'audience' AS audience
)
UPDATE {table} AS stored SET audience = released.audience FROM released
WHERE stored.id = parent_id AND coalesce(stored.audience, '') = ''
    AND NOT EXISTS (SELECT FROM ({given}) AS given WHERE given.id = stored.id AND {good})
