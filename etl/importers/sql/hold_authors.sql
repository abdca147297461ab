-- A deleted doctor's questions and answers stay, so only the fact that they wrote them is held.
INSERT INTO mednet.held_rows (table_name, fields, doctor_id, parent_table, parent_id, parent_time)
SELECT '{name}', jsonb_build_object('id', written.id), doctor.id, 'doctors', doctor.id, doctor.joined_at
FROM {table} AS written JOIN mednet.doctors AS doctor ON doctor.id = written.{column}
WHERE doctor.id IN (SELECT id FROM gone)
