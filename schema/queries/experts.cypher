// The doctors who have been asked to answer $question, best first, less the routes that have ended since.
MATCH (q:Question {id: $question})-[r:ROUTED_TO]->(d:Doctor)
WHERE r.expires_at > datetime()
  AND q.status = 'published' AND NOT EXISTS { (q)<-[:ANSWERED]-() }
  AND d.routable AND NOT toLower(trim(coalesce(d.status, '')))
      IN ['deactivated', 'banned', 'blocked', 'suspended', 'disabled', 'deleted', 'removed', 'erased', 'deceased']
  AND NOT EXISTS { (d)-[:DISMISSED|AUTHORED]->(q) }
  AND (q.audience IS NULL OR q.audience IN d.groups)
  AND none(specialty IN coalesce(q.blocked_for, []) WHERE replace(toUpper(trim(normalize(specialty, NFKC))), 'İ', 'I')
      IN ['*', replace(toUpper(trim(normalize(coalesce(d.specialty, ''), NFKC))), 'İ', 'I')])
  AND NOT EXISTS { (q)-[:ABOUT]->(topic) WHERE (d)-[:MUTED]->(topic) }
RETURN d.id AS id, d.name AS name, d.specialty AS specialty, r.score AS score, r.rank AS rank,
       r.reason AS reason, r.reason_id AS reason_id, r.routed_at AS routed_at, r.expires_at AS expires_at
ORDER BY rank
