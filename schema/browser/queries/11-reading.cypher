// A community's reading
// The questions that most members of one community of doctors have read.
MATCH (c:Community {id: $community})<-[:IN_COMMUNITY]-(:Doctor)-[:VIEWED]->(q:Question)
WHERE q.status IN ['published', 'closed'] AND q.audience IS NULL
WITH c, q, count(*) AS members ORDER BY members DESC LIMIT 25
RETURN c.name AS community, q.id AS question, q.title AS title, members,
       COUNT { (q)<-[:VIEWED]-() } AS all_readers
ORDER BY members DESC
