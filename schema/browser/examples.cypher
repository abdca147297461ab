// A value for each parameter of the saved queries, chosen so that they have something to show.
OPTIONAL CALL () {
  MATCH (d:Doctor)
  CALL (d) {
    MATCH (d)-[r:RECOMMENDED {task: 'view'}]->(q) WHERE q.audience IS NULL
    RETURN r ORDER BY r.rank LIMIT 1
  }
  WITH d, r LIMIT 1000
  RETURN d.id AS doctor
  ORDER BY d.groups IS NOT NULL, r.reason_id IS NULL, abs(COUNT { (d)-[:VIEWED]->() } - 20), d.id LIMIT 1
}
OPTIONAL CALL () {
  MATCH (q:Question {status: 'published'}) WHERE q.audience IS NULL
  RETURN q.id AS question
  ORDER BY EXISTS { (q)-[:ROUTED_TO]->() } DESC, q.created_at DESC LIMIT 1
}
OPTIONAL CALL () {
  MATCH (q:Question) WHERE q.status IN ['published', 'closed'] AND q.title IS NOT NULL AND q.audience IS NULL
  WITH q ORDER BY q.created_at DESC LIMIT 200
  UNWIND split(toLower(q.title), ' ') AS spaced
  WITH btrim(spaced, '.,:;?!()"') AS word, count(*) AS uses WHERE word =~ '[\\p{L}\\p{M}]+'
  RETURN word AS words
  ORDER BY uses > 1 DESC, size(word) DESC, word LIMIT 1  // a long word is seldom an empty one
}
RETURN coalesce(doctor, head(COLLECT { MATCH (d:Doctor)-[:VIEWED]->() RETURN d.id LIMIT 1 }), 'id') AS doctor,
       coalesce(question, 'id') AS question,
       coalesce(words, 'treatment') AS words,
       'D1' AS community
