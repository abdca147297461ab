INSERT INTO mednet.publications (id, title, published_at, abstract, keywords, is_retracted)
SELECT id, title, published_at, abstract, keywords, is_retracted FROM papers AS given
WHERE NOT EXISTS (SELECT FROM mednet.publications WHERE id = given.id)
ON CONFLICT DO NOTHING
