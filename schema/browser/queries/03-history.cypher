// A doctor's recent activity
// The last 15 questions that the doctor read or asked, with their topics.
MATCH (d:Doctor {id: $doctor})-[r:VIEWED|AUTHORED]->(q:Question) WHERE q.audience IS NULL
WITH d, q, max(r.first_at) AS at ORDER BY at DESC LIMIT 15
MATCH acted = (d)-[:VIEWED|ANSWERED|COMMENTED|SAVED|AUTHORED]->(q)
OPTIONAL MATCH about = (q)-[:ABOUT]->(:Topic)
RETURN acted, about
