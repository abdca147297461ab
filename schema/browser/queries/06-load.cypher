// Load per expert
// Who has the most open requests to answer.
MATCH (q:Question {status: 'published'})-[r:ROUTED_TO]->(d:Doctor)
WHERE q.audience IS NULL AND r.expires_at > datetime()
RETURN d.id AS doctor, d.name AS name, d.specialty AS specialty, count(r) AS open_requests,
       toString(date(min(r.expires_at))) AS first_expires_on,
       COUNT { (d)-[:ANSWERED]->(answered) WHERE answered.audience IS NULL } AS answers_so_far
ORDER BY open_requests DESC, answers_so_far DESC LIMIT 50
