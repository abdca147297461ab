// Asked for what they know
// The newest open requests by knowledge, each with the paper or the answer that shows it.
MATCH request = (q:Question {status: 'published'})-[r:ROUTED_TO {by_knowledge: true}]->(d:Doctor)
WHERE q.audience IS NULL AND r.expires_at > datetime()
WITH request, q, r, d ORDER BY r.routed_at DESC, q.id LIMIT 15
OPTIONAL CALL (d, r) {
  MATCH path = (d)-[:AUTHORED]->(work:Publication {id: r.reason_id}) WHERE r.reason = 'wrote' RETURN path, work
  UNION MATCH path = (d)-[:ANSWERED]->(work:Question {id: r.reason_id}) WHERE r.reason = 'answered_similar'
          AND work.audience IS NULL
        RETURN path, work
}
RETURN q.title AS question, coalesce(d.name, d.id) AS doctor, coalesce(d.is_expert, false) AS is_expert,
       r.reason AS reason, work.title AS evidence, request, path
ORDER BY r.routed_at DESC, q.id
