-- Keywords that stay are not touched. A question that was deleted meanwhile gets none.
WITH found AS (
    SELECT * FROM unnest(CAST(:ids AS text[]), CAST(:keywords AS text[])) AS found (question_id, keyword)
), outdated AS (
    DELETE FROM mednet.question_keywords
    WHERE question_id IN (SELECT question_id FROM found) AND (question_id, keyword) NOT IN (TABLE found)
)
INSERT INTO mednet.question_keywords (question_id, keyword)
SELECT question_id, keyword FROM found JOIN mednet.questions ON id = question_id
FOR KEY SHARE OF questions
ON CONFLICT DO NOTHING
