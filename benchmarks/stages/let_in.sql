-- Insert the oldest questions and events that were set aside, up to a moment and a number of each.
INSERT INTO mednet.questions
SELECT q.* FROM benchmark.questions q, benchmark.moments
WHERE created_at <= {until} AND id NOT IN (SELECT id FROM mednet.questions)
ORDER BY created_at LIMIT {questions};

INSERT INTO mednet.question_topics
SELECT t.* FROM benchmark.question_topics t JOIN mednet.questions ON id = question_id ON CONFLICT DO NOTHING;
INSERT INTO mednet.citations
SELECT c.* FROM benchmark.citations c JOIN mednet.questions ON id = question_id ON CONFLICT DO NOTHING;

WITH due AS (
    DELETE FROM benchmark.activity WHERE ctid IN (
        SELECT a.ctid FROM benchmark.activity a JOIN mednet.questions ON id = question_id, benchmark.moments
        WHERE occurred_at <= {until} ORDER BY occurred_at LIMIT {events}
    ) RETURNING *
)
INSERT INTO mednet.activity SELECT * FROM due ON CONFLICT DO NOTHING;
