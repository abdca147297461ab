// Why this recommendation?
// Paths that lead to one entry of a list. In the table, is_reason marks the model's own reason.
WITH 'view' AS task, 1 AS rank  // or 'answer'. If the entry at this rank is gone, the next one is explained
MATCH offer = (d:Doctor {id: $doctor})-[r:RECOMMENDED {task: task}]->(q:Question)
WHERE r.rank >= rank AND q.audience IS NULL AND (q.status = 'published' OR (task = 'view' AND q.status = 'closed'))
  AND NOT EXISTS { (d)-[:DISMISSED|ANSWERED|AUTHORED]->(q) } AND (task = 'answer' OR NOT EXISTS { (d)-[:VIEWED]->(q) })
WITH offer, d, r, q, [r.reason, coalesce(r.reason_id, '')] AS why ORDER BY r.rank LIMIT 1
CALL (d, r, q, why) {
  CALL (d, r, q, why) {
    MATCH path = (d)-[act:VIEWED|ANSWERED|AUTHORED]->(via:Question {id: r.reason_id})
          WHERE via.audience IS NULL AND NOT r.reason IN ['topic', 'followed', 'cites_you', 'same_paper', 'wrote']
          RETURN path, (type(act) = 'ANSWERED') = (r.reason = 'answered_similar') AS own
    UNION MATCH path = (d)-[:VIEWED|AUTHORED]->(via WHERE via.audience IS NULL)-[:ABOUT]->(t:Topic)<-[:ABOUT]-(q)
          RETURN path, why = ['topic', t.name] AS own ORDER BY own DESC, COUNT { (t)<-[:ABOUT]-() } LIMIT 5
    UNION MATCH path = (d)-[:FOLLOWS]->(t:Topic)<-[:ABOUT]-(q)
          RETURN path, why = ['followed', t.name] AS own ORDER BY own DESC LIMIT 3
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
  // A question that has just become anonymous keeps its author until the sync has finished.
  WITH * WHERE none(link IN relationships(path) WHERE type(link) = 'AUTHORED' AND coalesce(endNode(link).is_anonymous, false))
  RETURN collect({own: own, path: path}) AS found
}
UNWIND CASE WHEN any(each IN found WHERE each.own) THEN found ELSE [{own: true}] + found END AS row
RETURN coalesce(row.own, false) AS is_reason, r.reason AS reason,
       [node IN nodes(row.path) WHERE NOT node IN [d, q] | coalesce(node.title, node.name, node.id)] AS through,
       CASE WHEN row.path IS NULL THEN CASE r.reason
         WHEN 'pinned' THEN 'An editor pinned it'
         WHEN 'about' THEN 'It shares words with the interests on their profile, which are not in the graph'
         WHEN 'specialty' THEN 'It names their specialty, or its words lean to it'
         WHEN 'trending' THEN 'It is drawing readers on the site'
         WHEN 'new' THEN 'It was asked recently'
         WHEN 'fallback' THEN 'A general suggestion, for want of history'
         WHEN 'predicted' THEN 'No single reason stands out, or its evidence is gone'
         ELSE 'The graph has no path to show for this reason'
       END END AS note,
       r.rank AS rank, q.title AS title, offer, row.path AS path
ORDER BY is_reason DESC
