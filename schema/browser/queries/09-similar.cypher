// Questions like this one
// The nearest questions by text and topics. A question gets its vector at the next refresh.
MATCH (q:Question {id: $question}) WHERE q.embedding IS NOT NULL AND q.audience IS NULL
CALL db.index.vector.queryNodes('question_vectors', 30, q.embedding) YIELD node AS other, score
WHERE other <> q AND other.status IN ['published', 'closed'] AND other.audience IS NULL
RETURN other.id AS question, other.title AS title, round(2 * score - 1, 2) AS cosine,
       COUNT { (other)<-[:ANSWERED]-() } AS answers
ORDER BY cosine DESC LIMIT 10
