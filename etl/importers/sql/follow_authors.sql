-- The questions and answers of a deleted account wait for the account that it was merged into.
UPDATE mednet.held_rows AS held SET doctor_id = given.{column}, parent_id = given.{column}, parent_time = NULL
FROM {staged} AS given
WHERE table_name = '{name}' AND parent_table = 'doctors' AND fields ->> 'id' = given.id
    AND given.{column} <> held.doctor_id
