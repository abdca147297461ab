-- A mirror that gave the old account a membership can still end it. Other rows are kept, whatever it drops.
WITH moved AS (
    SELECT CAST(:into AS text) AS doctor_id, name, owner
    FROM (SELECT name, {digest} AS digest FROM mednet.doctor_groups WHERE doctor_id = :id) AS own
    JOIN mednet.row_owners USING (digest)
    WHERE anchor = :id AND name NOT IN (SELECT name FROM mednet.doctor_groups WHERE doctor_id = :into)
)
INSERT INTO mednet.row_owners (anchor, digest, owner) SELECT doctor_id, {digest}, owner FROM moved
ON CONFLICT DO NOTHING
