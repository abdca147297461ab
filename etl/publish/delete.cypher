UNWIND $doctors AS doctor
MATCH (d:Doctor {id: doctor.id}) USING INDEX d:Doctor(id)
WITH d, keys(doctor.lists) AS tasks
MATCH (d)-[r:RECOMMENDED]->() WHERE r.task IN tasks
DELETE r
