// Unanswered questions
// Open questions with no answer, the most read first, and how many doctors have been asked.
MATCH (q:Question {status: 'published'})
WHERE q.audience IS NULL AND NOT EXISTS { (q)<-[:ANSWERED]-() }
RETURN q.id AS question, q.title AS title, toString(date(q.created_at)) AS asked_on,
       COUNT { (q)<-[:VIEWED]-() } AS readers,
       COUNT { (q)-[r:ROUTED_TO]->() WHERE r.expires_at > datetime() } AS experts_asked
ORDER BY readers DESC LIMIT 50
