-- 1,000 changed rows. Events are drawn from those that exist, so busy doctors and questions get their share.
CREATE TEMPORARY TABLE drawn AS
SELECT *, row_number() OVER () AS number FROM (SELECT * FROM mednet.activity ORDER BY random() LIMIT 1200) AS events;

INSERT INTO mednet.activity
SELECT a.doctor_id, b.question_id, 'view', b.occurred_at
FROM drawn a JOIN drawn b ON b.number = a.number + 500 WHERE a.number <= 500 ON CONFLICT DO NOTHING;

DELETE FROM mednet.activity WHERE (doctor_id, question_id, kind, occurred_at) IN (
    SELECT doctor_id, question_id, kind, occurred_at FROM drawn WHERE number > 1000
);

UPDATE mednet.doctors SET name = concat(name, '.') WHERE id IN (SELECT id FROM mednet.doctors ORDER BY random() LIMIT 200);
UPDATE mednet.questions SET body = concat(body, '.') WHERE id IN (SELECT id FROM mednet.questions ORDER BY random() LIMIT 100);
