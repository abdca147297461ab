// Most cited papers
// The publications that most questions cite, and how many of their authors are on the site.
MATCH (q:Question)-[:CITES]->(p:Publication) WHERE q.audience IS NULL
WITH p, count(*) AS citations ORDER BY citations DESC LIMIT 25
RETURN p.id AS publication, p.title AS title, citations, COUNT { (p)<-[:AUTHORED]-() } AS authors_here
ORDER BY citations DESC
