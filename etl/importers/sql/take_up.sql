-- A row that the source has just given again is newer than the one that was set aside.
INSERT INTO {staged} ({columns}, line, is_deleted)
SELECT {waiting_columns}, 0, false
FROM mednet.set_aside_rows AS aside, jsonb_populate_record(NULL::{table}, fields) AS waiting
WHERE definition = %(definition)s AND column_name = '{column}'
    AND waits_for IN (SELECT id FROM ({known}) AS known)
    AND NOT EXISTS (SELECT FROM (SELECT {digest} AS digest FROM {staged}) AS given WHERE given.digest = aside.digest)
