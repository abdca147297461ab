-- An import knows a waiting row by the digest of its key. Any other bad row may not be readable as its table's.
WITH theirs AS (
    DELETE FROM mednet.set_aside_rows WHERE table_name = '{name}' AND btrim(doctor_id, E' \t\r\n') = :id
    RETURNING *, jsonb_set(fields, ARRAY['{column}'], to_jsonb(CAST(:into AS text)), create_if_missing => false) AS renamed
)
INSERT INTO mednet.set_aside_rows
    (mapping, source, table_name, column_name, problem, set_aside_at, definition, fields, doctor_id, waits_for, digest)
SELECT mapping, source, table_name, column_name, problem, set_aside_at, definition, renamed, :into,
    CASE WHEN column_name = '{column}' AND waits_for IS NOT NULL THEN :into ELSE waits_for END,
    CASE WHEN waits_for IS NULL THEN digest ELSE (SELECT {digest} FROM jsonb_populate_record(NULL::{table}, renamed)) END
FROM theirs
ON CONFLICT DO NOTHING
