-- One relationship for each doctor, question and type. An answer, comment or save implies VIEWED: it
-- moves that relationship's times, and counts as its one view if no view was logged.
-- A site may write an answer as an event, as a row of `answers` or as both, and it counts once.
SELECT doctor_id AS source, question_id AS target, type,
       greatest(count(*) FILTER (WHERE NOT is_implied AND NOT has_text),
                count(*) FILTER (WHERE NOT is_implied AND has_text), 1) AS count,
       min(occurred_at) AS first_at, max(occurred_at) AS last_at
FROM mednet.events
JOIN (
    VALUES ('view', 'VIEWED', false), ('dismiss', 'DISMISSED', false),
           ('answer', 'ANSWERED', false), ('answer', 'VIEWED', true),
           ('comment', 'COMMENTED', false), ('comment', 'VIEWED', true),
           ('save', 'SAVED', false), ('save', 'VIEWED', true)
) AS types (kind, type, is_implied) USING (kind)
WHERE NOT EXISTS (
    SELECT FROM mednet.questions WHERE id = question_id AND author_id = doctor_id AND is_anonymous
) AND (
    -- An answer may have no author, or have outlasted a TRUNCATE.
    NOT has_text OR EXISTS (
        SELECT FROM mednet.doctors AS d, mednet.questions AS q WHERE d.id = doctor_id AND q.id = question_id
    )
)
GROUP BY doctor_id, question_id, type
