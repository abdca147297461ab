// As feed.cypher, but with the site-wide list for a doctor whose own is old, empty or missing.
OPTIONAL MATCH (d:Doctor {id: $doctor})
OPTIONAL MATCH (site:SiteList {task: $task})
// The site-wide list knows nothing of the topics that a doctor follows, or of pins for their specialty.
WITH d, site, coalesce(d.listed_at >= site.listed_at - duration('PT15M'), false)
     OR EXISTS { (d)-[:FOLLOWS]->() }
     OR EXISTS { (d)-[:RECOMMENDED {task: $task, reason: 'pinned'}]->(pin)
                 WHERE NOT EXISTS { (site)-[:SUGGESTS {reason: 'pinned'}]->(pin) }
                   AND NOT EXISTS { (d)-[:VIEWED]->(pin) } } AS prefers_own
WHERE NOT toLower(trim(coalesce(d.status, '')))
      IN ['deactivated', 'banned', 'blocked', 'suspended', 'disabled', 'deleted', 'removed', 'erased', 'deceased']
// Neo4j does not isolate a read from a commit, so take each list at once, before the slower checks.
CALL (d, site) {
  MATCH (d)-[stored:RECOMMENDED {task: $task}]->(question:Question)
  RETURN 'own' AS source, collect(stored {.*, question}) AS entries
  UNION ALL
  // The graph does not know who asked an anonymous question, so it could not hide it from them.
  MATCH (site)-[stored:SUGGESTS]->(question:Question) WHERE NOT question.is_anonymous
  RETURN 'site' AS source, collect(stored {.*, question}) AS entries
}
UNWIND entries AS r
WITH d, prefers_own, source, r, r.question AS q
WHERE (q.status = 'published' OR ($task = 'view' AND q.status = 'closed'))
  AND NOT EXISTS { (d)-[:DISMISSED|ANSWERED|AUTHORED]->(q) }
  AND ($task = 'answer' OR NOT EXISTS { (d)-[:VIEWED]->(q) })
  AND (q.audience IS NULL OR q.audience IN d.groups)
  AND none(specialty IN coalesce(q.blocked_for, []) WHERE replace(toUpper(trim(normalize(specialty, NFKC))), 'İ', 'I')
      IN ['*', replace(toUpper(trim(normalize(coalesce(d.specialty, ''), NFKC))), 'İ', 'I')])
  AND NOT EXISTS { (q)-[:ABOUT]->(topic) WHERE (d)-[:MUTED]->(topic) }
WITH source, (source = 'own') = prefers_own AS is_preferred, collect(r) AS eligible
ORDER BY is_preferred DESC
LIMIT 1
UNWIND eligible AS r
RETURN r.question.id AS id, r.question.title AS title, r.score AS score, r.rank AS rank,
       r.reason AS reason, r.reason_id AS reason_id, r.release AS release, source
ORDER BY rank
LIMIT $k
