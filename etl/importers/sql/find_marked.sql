INSERT INTO gone
SELECT DISTINCT {key}, true FROM {staged} AS given
WHERE is_deleted AND EXISTS (SELECT FROM {table} AS stored WHERE {same_key})
    AND NOT EXISTS (
        SELECT FROM mednet.row_owners AS owned
        WHERE (owned.anchor, owned.digest) = ({anchor}, {digest})
            AND owner <> %(owner)s AND owner = ANY (%(owners)s::bigint[])
    )
