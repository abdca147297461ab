// Why this recommendation?
// The model's own evidence for one entry of the feed (choose it by rank), and a few other paths that lead there.
MATCH offer = (d:Doctor {id: $doctor})-[r:RECOMMENDED {task: 'view', rank: 1}]->(q:Question)
OPTIONAL CALL (d, r, q) {
  MATCH path = (d)-[:VIEWED|ANSWERED|AUTHORED]->({id: r.reason_id}) RETURN path
  UNION MATCH path = (d)-[:VIEWED]->()-[:ABOUT]->(t:Topic)<-[:ABOUT]-(q)
        RETURN path ORDER BY COUNT { (t)<-[:ABOUT]-() } LIMIT 5
  UNION MATCH path = (d)-[:AUTHORED]->(:Publication)<-[:CITES]-(q) RETURN path LIMIT 3
  UNION MATCH path = (d)-[:VIEWED]->()-[:CITES]->(:Publication)<-[:CITES]-(q) RETURN path LIMIT 3
  UNION MATCH path = (d)-[:VIEWED]->()<-[:VIEWED]-(:Doctor)-[:VIEWED]->(q) RETURN path LIMIT 3
}
RETURN offer, path
