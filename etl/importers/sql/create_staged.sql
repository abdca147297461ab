CREATE TEMPORARY TABLE {staged} ON COMMIT DROP AS
SELECT {columns}, 0::bigint AS line, false AS is_bad FROM {table}
WITH NO DATA
