-- A row stays held while its other parent is gone. One that a source has marked as deleted meanwhile is dropped.
WITH released AS (
    DELETE FROM mednet.held_rows AS held
    USING returned, LATERAL jsonb_populate_record(NULL::{table}, returned.fields) AS given
    WHERE held.id = returned.id AND returned.table_name = '{name}' AND {has_parents}
    RETURNING given.*, held.owner
), restored AS (
    SELECT * FROM released AS given
    WHERE NOT EXISTS (SELECT FROM ({marked}) AS stored WHERE {same_key})
        AND NOT EXISTS (SELECT FROM {table} AS stored WHERE {same_key})
), owned AS (
    INSERT INTO mednet.row_owners (anchor, digest, owner)
    SELECT {anchor}, {digest}, owner FROM restored WHERE owner IS NOT NULL
    ON CONFLICT DO NOTHING
)
INSERT INTO {table} ({all_columns}) SELECT {kept_columns} FROM restored
ON CONFLICT DO NOTHING
