// Why this recommendation?
// Paths that lead to one entry of the feed (choose it by rank). In the table, is_reason marks the model's own reason.
MATCH offer = (d:Doctor {id: $doctor})-[r:RECOMMENDED {task: 'view', rank: 1}]->(q:Question) WHERE q.audience IS NULL
WITH *, [r.reason, coalesce(r.reason_id, '')] AS why
OPTIONAL CALL (d, r, q, why) {
  MATCH path = (d)-[act:VIEWED|ANSWERED|AUTHORED]->(via:Question {id: r.reason_id})
        WHERE via.audience IS NULL AND NOT r.reason IN ['topic', 'cites_you', 'same_paper', 'wrote']
        RETURN path, (type(act) = 'ANSWERED') = (r.reason = 'answered_similar') AS own
  UNION MATCH path = (d)-[:VIEWED|AUTHORED]->(via WHERE via.audience IS NULL)-[:ABOUT]->(t:Topic)<-[:ABOUT]-(q)
        RETURN path, why = ['topic', t.name] AS own ORDER BY own DESC, COUNT { (t)<-[:ABOUT]-() } LIMIT 5
  UNION MATCH path = (d)-[:AUTHORED]->(p:Publication)<-[:CITES]-(q)
        RETURN path, why = ['cites_you', p.id] AS own ORDER BY own DESC LIMIT 3
  UNION MATCH path = (d)-[:AUTHORED]->(:Publication {id: r.reason_id}) WHERE r.reason = 'wrote'
        RETURN path, true AS own
  UNION MATCH path = (d)-[:VIEWED|AUTHORED]->(via WHERE via.audience IS NULL)-[:CITES]->(p:Publication)<-[:CITES]-(q)
        RETURN path, why = ['same_paper', p.id] AS own ORDER BY own DESC LIMIT 3
  UNION MATCH path = (d)-[:VIEWED]->(via WHERE via.audience IS NULL)<-[:AUTHORED]-(:Doctor)-[:AUTHORED]->(q) WHERE r.reason = 'asker'
        RETURN path, true AS own LIMIT 3
  UNION MATCH path = (peer:Doctor {specialty: d.specialty})-[:VIEWED]->(q) WHERE r.reason = 'specialty' AND peer <> d
        RETURN path, true AS own LIMIT 3
  UNION MATCH path = (d)-[:VIEWED]->(q) WHERE r.reason = 'seen' RETURN path, true AS own
  UNION MATCH path = (d)-[:VIEWED]->(via WHERE via.audience IS NULL)<-[:VIEWED]-(:Doctor)-[:VIEWED]->(q) RETURN path, false AS own LIMIT 3
}
RETURN coalesce(own, false) AS is_reason, r.reason AS reason,
       [node IN nodes(path) WHERE NOT node IN [d, q] | coalesce(node.title, node.name, node.id)] AS through, offer, path
ORDER BY is_reason DESC
