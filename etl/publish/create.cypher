// An entry is [rank, question, score, reason, reason_id].
UNWIND $doctors AS doctor
MATCH (d:Doctor {id: doctor.id}) USING INDEX d:Doctor(id)
WHERE toLower(coalesce(d.status, '')) <> 'deactivated'
UNWIND keys(doctor.lists) AS task
UNWIND doctor.lists[task] AS entry
MATCH (q:Question {id: entry[1]}) USING INDEX q:Question(id)
CREATE (d)-[:RECOMMENDED {
    task: task, rank: entry[0], score: entry[2], release: $release, reason: entry[3], reason_id: entry[4]
}]->(q)
