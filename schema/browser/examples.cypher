// A value for each parameter of the saved queries, chosen so that they have something to show.
OPTIONAL CALL () {
  MATCH (d:Doctor)-[r:RECOMMENDED {task: 'view', rank: 1}]->()
  WITH d, r LIMIT 1000
  RETURN d.id AS doctor
  ORDER BY r.reason_id IS NULL, abs(COUNT { (d)-[:VIEWED]->() } - 20), d.id LIMIT 1
}
OPTIONAL CALL () {
  MATCH (q:Question {status: 'published'})
  RETURN q.id AS question
  ORDER BY EXISTS { (q)-[:ROUTED_TO]->() } DESC, q.created_at DESC LIMIT 1
}
OPTIONAL CALL () {
  MATCH (t:Topic)
  RETURN t.name AS words
  ORDER BY t.name =~ '[\\p{L} ]+' DESC, COUNT { (t)<-[:ABOUT]-() } DESC LIMIT 1
}
RETURN coalesce(doctor, head(COLLECT { MATCH (d:Doctor)-[:VIEWED]->() RETURN d.id LIMIT 1 }), 'id') AS doctor,
       coalesce(question, 'id') AS question,
       CASE WHEN words =~ '[\\p{L} -]+' THEN toLower(replace(words, '-', ' ')) ELSE 'treatment' END AS words,
       'D1' AS community
