-- Rows from before owners were recorded go, once, to the first mirror that no appended source could rival.
WITH adopted AS (
    DELETE FROM mednet.unowned_rows
    WHERE table_name = '{name}' AND kind IN (SELECT {kind} FROM {staged}) AND kind <> ALL (%(rivals)s::text[])
    RETURNING kind
)
INSERT INTO mednet.row_owners (anchor, digest, owner)
SELECT {anchor}, {digest}, %(owner)s FROM {table}
WHERE EXISTS (TABLE adopted) AND {kind} IN (TABLE adopted)
ON CONFLICT DO NOTHING
