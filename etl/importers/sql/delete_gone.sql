WITH disowned AS (
    DELETE FROM mednet.row_owners WHERE (anchor, digest) IN (SELECT {anchor}, {digest} FROM gone)
)
DELETE FROM {table} AS stored USING gone AS given WHERE {same_key}
