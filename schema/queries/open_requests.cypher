// The questions that $doctor has been asked to answer and still can, the first to expire first.
MATCH (d:Doctor {id: $doctor})<-[r:ROUTED_TO]-(q:Question)
WHERE r.expires_at > datetime()
  AND q.status = 'published' AND NOT EXISTS { (q)<-[:ANSWERED]-() }
  AND d.routable AND NOT toLower(trim(coalesce(d.status, '')))
      IN ['deactivated', 'banned', 'blocked', 'suspended', 'disabled', 'deleted', 'removed', 'erased', 'deceased']
  AND NOT EXISTS { (d)-[:DISMISSED|AUTHORED]->(q) }
  AND (q.audience IS NULL OR q.audience IN d.groups)
  AND none(specialty IN coalesce(q.blocked_for, []) WHERE replace(toUpper(trim(normalize(specialty, NFKC))), 'İ', 'I')
      IN ['*', replace(toUpper(trim(normalize(coalesce(d.specialty, ''), NFKC))), 'İ', 'I')])
  AND NOT EXISTS { (q)-[:ABOUT]->(topic) WHERE (d)-[:MUTED]->(topic) }
RETURN q.id AS id, q.title AS title, r.score AS score, r.reason AS reason, r.reason_id AS reason_id,
       r.routed_at AS routed_at, r.expires_at AS expires_at
ORDER BY expires_at, score DESC
