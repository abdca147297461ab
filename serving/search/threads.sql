-- The fields of a `Thread`, in order. No column depends on who asked or answered, so none can name them.
SELECT q.id, coalesce(title, ''), coalesce(q.body, ''),
       ARRAY(SELECT topic FROM mednet.question_topics WHERE question_id = q.id ORDER BY topic),
       coalesce(bodies, ARRAY[]::text[]), {has_answer}, coalesce(is_accepted, false), coalesce(votes, 0),
       CASE WHEN status IN {open} THEN coalesce(blocked_for, ARRAY[]::text[]) ELSE ARRAY['{everyone}'] END,
       ARRAY(SELECT abstract FROM mednet.citations JOIN mednet.publications ON id = publication_id
             WHERE question_id = q.id AND abstract IS NOT NULL ORDER BY id)
FROM ({questions}) AS q, LATERAL (
    SELECT array_agg(body ORDER BY is_accepted DESC, votes DESC, id) FILTER (WHERE body IS NOT NULL) AS bodies,
           bool_or(is_accepted) AS is_accepted, max(votes) AS votes
    FROM mednet.answers WHERE question_id = q.id
) AS answered
WHERE q.id = ANY (:ids)
ORDER BY q.created_at, q.id
