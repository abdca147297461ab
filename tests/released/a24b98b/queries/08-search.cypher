// Search titles
// Full-text search in Lucene's syntax: dose AND renal, cardio*, "heart failure".
CALL db.index.fulltext.queryNodes('question_titles', $words) YIELD node AS q, score
WHERE q.status IN ['published', 'closed']
RETURN q.id AS question, q.title AS title, round(score, 2) AS score, COUNT { (q)<-[:ANSWERED]-() } AS answers
ORDER BY score DESC LIMIT 25
