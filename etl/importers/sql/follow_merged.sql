-- Of rows that are now one, the kept account's own stands.
WITH merged AS (SELECT * FROM unnest(%(old)s::text[], %(kept)s::text[]) AS merged (old_id, kept_id)),
ranked AS (
    SELECT given.ctid AS place, kept_id,
        row_number() OVER (PARTITION BY {new_key}, {good} ORDER BY kept_id IS NOT NULL, line) > 1 AND {good} AS is_repeat
    FROM {staged} AS given LEFT JOIN merged ON old_id = {column}
    WHERE {column} = ANY (%(old)s::text[] || %(kept)s::text[])
), repeated AS (
    DELETE FROM {staged} WHERE ctid IN (SELECT place FROM ranked WHERE kept_id IS NOT NULL AND is_repeat)
)
UPDATE {staged} AS given SET {column} = kept_id FROM ranked
WHERE given.ctid = place AND kept_id IS NOT NULL AND NOT is_repeat
