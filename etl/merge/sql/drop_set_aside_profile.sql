-- A bad row of the old account's own profile is nothing that the kept one could use.
DELETE FROM mednet.set_aside_rows WHERE table_name = 'doctors' AND btrim(doctor_id, E' \t\r\n') = :id
