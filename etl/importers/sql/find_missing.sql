-- A row that is set aside as bad, or marked as deleted, is still in the source.
WITH missing AS (
    DELETE FROM mednet.row_owners AS owned
    WHERE owner = %(owner)s AND NOT EXISTS (
        SELECT FROM (SELECT {anchor} AS anchor, {digest} AS digest FROM ({own}) AS own) AS given
        WHERE (given.anchor, given.digest) = (owned.anchor, owned.digest)
    )
    RETURNING anchor, digest
)
INSERT INTO gone
SELECT {key}, false FROM {table}
WHERE EXISTS (TABLE missing) AND {anchor} IN (SELECT anchor FROM missing) AND ({anchor}, {digest}) IN (TABLE missing)
