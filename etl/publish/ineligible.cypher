// Of rows [doctor, task, question], the lists whose question feed.cypher would drop.
UNWIND $rows AS row
MATCH (d:Doctor {id: row[0]}) USING INDEX d:Doctor(id)
MATCH (q:Question {id: row[2]}) USING INDEX q:Question(id)
CALL (d, q) { MATCH (d)-[r:DISMISSED|ANSWERED|AUTHORED|VIEWED]->(q) RETURN collect(type(r)) AS done }
WITH row, q, done, row[1] = 'view' AS is_view
WHERE NOT (q.status = 'published' OR (is_view AND q.status = 'closed'))
   OR any(kind IN done WHERE is_view OR kind <> 'VIEWED')
RETURN collect(DISTINCT row[..2])
