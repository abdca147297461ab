-- A row stays with the source of this import that gave it first, and is taken over from any other.
INSERT INTO mednet.row_owners (anchor, digest, owner)
SELECT DISTINCT anchor, digest, %(owner)s::bigint
FROM (SELECT {anchor} AS anchor, {digest} AS digest FROM {staged} WHERE {good}) AS given
WHERE NOT EXISTS (
    SELECT FROM mednet.row_owners AS owned
    WHERE (owned.anchor, owned.digest) = (given.anchor, given.digest) AND owner = ANY (%(owners)s::bigint[])
)
ORDER BY anchor, digest
ON CONFLICT (anchor, digest) DO UPDATE SET owner = excluded.owner
