// The questions that $doctor asked, saved or read, and that another has answered since they last opened them.
MATCH (d:Doctor {id: $doctor})-[opened:VIEWED|AUTHORED]->(q:Question)
WHERE NOT toLower(trim(coalesce(d.status, '')))
      IN ['deactivated', 'banned', 'blocked', 'suspended', 'disabled', 'deleted', 'removed', 'erased', 'deceased']
WITH d, q, max(coalesce(opened.last_at, opened.first_at)) AS opened_at
MATCH (q)<-[answer:ANSWERED]-(other)
WHERE other <> d AND opened_at < answer.last_at <= datetime()
WITH d, q, max(answer.last_at) AS answered_at
WHERE q.status IN ['published', 'closed'] AND NOT EXISTS { (d)-[:DISMISSED]->(q) }
  AND (q.audience IS NULL OR q.audience IN d.groups)
  AND none(specialty IN coalesce(q.blocked_for, []) WHERE replace(toUpper(trim(normalize(specialty, NFKC))), 'İ', 'I')
      IN ['*', replace(toUpper(trim(normalize(coalesce(d.specialty, ''), NFKC))), 'İ', 'I')])
  AND NOT EXISTS { (q)-[:ABOUT]->(topic) WHERE (d)-[:MUTED]->(topic) }
RETURN q.id AS id, q.title AS title, answered_at,
       CASE WHEN EXISTS { (d)-[:AUTHORED]->(q) } THEN 'asked'
            WHEN EXISTS { (d)-[:SAVED]->(q) } THEN 'saved' ELSE 'read' END AS reason
ORDER BY answered_at DESC, id
LIMIT $k
