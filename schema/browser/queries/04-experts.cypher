// Experts for a question
// The doctors it is routed to, then those who have answered most on its topics.
MATCH (q:Question {id: $question}) WHERE q.audience IS NULL
CALL (q) {
  MATCH (q)-[r:ROUTED_TO]->(d:Doctor) WHERE r.expires_at > datetime() RETURN d, r.rank AS rank, null AS answered
  UNION MATCH (q)-[:ABOUT]->()<-[:ABOUT]-(answered)<-[:ANSWERED]-(d:Doctor) WHERE answered.audience IS NULL
        RETURN d, null AS rank, answered
}
WITH q, d, min(rank) AS routed_rank, count(answered) AS answers_on_its_topics
WHERE d.routable AND NOT toLower(trim(coalesce(d.status, '')))
      IN ['deactivated', 'banned', 'blocked', 'suspended', 'disabled', 'deleted', 'removed', 'erased', 'deceased']
  AND NOT EXISTS { (d)-[:AUTHORED|DISMISSED]->(q) }
RETURN d.id AS doctor, d.name AS name, d.specialty AS specialty, routed_rank, answers_on_its_topics
ORDER BY routed_rank, answers_on_its_topics DESC LIMIT 15
