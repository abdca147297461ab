// Topics short of answers
// For each topic, its open questions and how many of them have no answer.
MATCH (t:Topic)<-[:ABOUT]-(q:Question {status: 'published'}) WHERE q.audience IS NULL
WITH t, count(q) AS questions, sum(toInteger(NOT EXISTS { (q)<-[:ANSWERED]-() })) AS unanswered
RETURN t.name AS topic, questions, unanswered, round(100.0 * unanswered / questions) AS per_cent
ORDER BY unanswered DESC, questions LIMIT 25
