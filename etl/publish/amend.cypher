// `kept` maps each task to be rewritten to its questions that stay, and those to their entries.
// An entry is [rank, question, score, reason, reason_id].
UNWIND $doctors AS doctor
MATCH (d:Doctor {id: doctor.id}) USING INDEX d:Doctor(id)
WITH d, doctor.kept AS tasks
MATCH (d)-[r:RECOMMENDED]->(q)
WITH r, q, tasks[r.task] AS kept WHERE kept IS NOT NULL
WITH r, kept[q.id] AS entry
FOREACH (_ IN CASE WHEN entry IS NULL THEN [] ELSE [1] END |
    SET r.rank = entry[0], r.score = entry[2], r.release = $release, r.reason = entry[3], r.reason_id = entry[4]
)
WITH r WHERE entry IS NULL
DELETE r
