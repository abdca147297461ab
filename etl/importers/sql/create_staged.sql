-- A bad row has a `problem`. `raw` holds its cells as JSON if one of them could not be read.
CREATE TEMPORARY TABLE {staged} ON COMMIT DROP AS
SELECT {columns}, 0::bigint AS line, false AS is_deleted, ''::text AS bad_column, ''::text AS problem, ''::text AS raw
FROM {table}
WITH NO DATA
