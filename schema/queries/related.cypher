// The questions that are most like $question, best first, less those that have been hidden since.
MATCH (:Question {id: $question})-[r:RELATED]->(q:Question)
WHERE q.status IN ['published', 'closed'] AND NOT '*' IN coalesce(q.blocked_for, []) AND q.audience IS NULL
RETURN q.id AS id, q.title AS title, r.score AS score, r.rank AS rank
ORDER BY rank
LIMIT $k
