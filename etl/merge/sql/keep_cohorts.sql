-- A question that went to other doctors from the moment of the merge would name its author. So each keeps its
-- cohort, also those of the kept account, whose stale rows here would otherwise come to count.
INSERT INTO mednet.former_cohorts
SELECT id, mednet.question_cohort(id, author_id) FROM mednet.questions
WHERE is_anonymous AND author_id IN (:id, :into) AND EXISTS (TABLE mednet.sync_state)
ON CONFLICT (question_id) DO UPDATE SET cohort = excluded.cohort
