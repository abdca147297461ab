-- Past the numbers of both accounts, so that no two are ever the same on the way.
UPDATE mednet.digests
SET number = number + (SELECT max(number) FROM mednet.digests WHERE doctor_id IN (:id, :into))
WHERE doctor_id = :id
