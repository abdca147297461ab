UNWIND $doctors AS id
MATCH (d:Doctor {id: id}) USING INDEX d:Doctor(id)
MATCH (d)-[r:RECOMMENDED]->(q)
RETURN collect([id, r.task, r.rank, q.id, r.score, r.reason, r.reason_id])
