-- The fields of a `Thread`, and what its labels are made of. No column depends on who asked or answered.
SELECT q.id, coalesce(title, ''), coalesce(q.body, ''),
       ARRAY(SELECT topic FROM mednet.question_topics WHERE question_id = q.id ORDER BY topic),
       coalesce(bodies, ARRAY[]::text[]), {has_answer}, coalesce(is_accepted, false), coalesce(votes, 0),
       ARRAY(SELECT abstract FROM mednet.citations JOIN mednet.publications ON id = publication_id
             WHERE question_id = q.id AND abstract IS NOT NULL ORDER BY id),
       json_build_object({properties})
FROM ({questions}) AS q, LATERAL (
    SELECT array_agg(body ORDER BY is_accepted DESC, votes DESC, id) FILTER (WHERE body IS NOT NULL) AS bodies,
           bool_or(is_accepted) AS is_accepted, max(votes) AS votes
    FROM mednet.answers WHERE question_id = q.id
) AS answered
WHERE q.id = ANY (:ids)
ORDER BY q.created_at, q.id
