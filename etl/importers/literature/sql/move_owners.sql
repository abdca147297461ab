-- A mirror that gave a row under the twin's id can still delete it.
WITH moved AS (
    SELECT kept AS {column}{others}, owner
    FROM (SELECT {column}{others}, kept, {anchor} AS anchor, {digest} AS digest FROM {table} JOIN twins ON twin = {column}) AS old
    JOIN mednet.row_owners USING (anchor, digest)
)
INSERT INTO mednet.row_owners (anchor, digest, owner) SELECT {anchor}, {digest}, owner FROM moved
ON CONFLICT DO NOTHING
