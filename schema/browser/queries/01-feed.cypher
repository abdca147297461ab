// A doctor's feed
// What the doctor is offered to read, best first, with the reason for each.
MATCH (d:Doctor {id: $doctor})-[r:RECOMMENDED {task: 'view'}]->(q:Question)
WHERE NOT toLower(trim(coalesce(d.status, '')))
      IN ['deactivated', 'banned', 'blocked', 'suspended', 'disabled', 'deleted', 'removed', 'erased', 'deceased']
  AND q.status IN ['published', 'closed'] AND (q.audience IS NULL OR q.audience IN d.groups)
  AND NOT EXISTS { (d)-[:VIEWED|DISMISSED|AUTHORED]->(q) }
RETURN r.rank AS rank, q.id AS question, q.title AS title, round(r.score, 3) AS chance,
       r.reason AS reason, r.reason_id AS reason_id
ORDER BY rank
