UNWIND $doctors AS id
MATCH (d:Doctor {id: id}) USING INDEX d:Doctor(id)
MATCH (d)-[r:RECOMMENDED]->(q) WHERE r.task IS NOT NULL
RETURN collect([
    id, r.task, r.rank, q.id, r.score, CASE WHEN $reasons THEN r.reason END, CASE WHEN $reasons THEN r.reason_id END
])
