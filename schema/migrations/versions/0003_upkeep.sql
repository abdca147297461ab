CREATE TABLE mednet.row_owners (
    anchor text,
    digest bytea,
    owner bigint NOT NULL,
    PRIMARY KEY (anchor, digest)
);
CREATE INDEX row_owners_by_owner ON mednet.row_owners (owner);

CREATE TABLE mednet.unowned_rows (
    table_name text,
    kind text,
    PRIMARY KEY (table_name, kind)
);
-- A mirror that was set up before now must still delete the rows that it gave before now.
INSERT INTO mednet.unowned_rows
SELECT * FROM (
    SELECT 'doctors', '' WHERE EXISTS (TABLE mednet.doctors)
    UNION ALL SELECT 'questions', '' WHERE EXISTS (TABLE mednet.questions)
    UNION ALL SELECT 'question_topics', '' WHERE EXISTS (TABLE mednet.question_topics)
    UNION ALL SELECT 'question_keywords', '' WHERE EXISTS (TABLE mednet.question_keywords)
    UNION ALL SELECT 'publications', '' WHERE EXISTS (TABLE mednet.publications)
    UNION ALL SELECT 'publication_authors', '' WHERE EXISTS (TABLE mednet.publication_authors)
    UNION ALL SELECT 'citations', '' WHERE EXISTS (TABLE mednet.citations)
    UNION ALL SELECT DISTINCT 'activity', kind FROM mednet.activity
) AS stored
WHERE EXISTS (SELECT FROM mednet.runs WHERE job = 'import');

CREATE TABLE mednet.set_aside_rows (
    mapping text NOT NULL,
    source text NOT NULL,
    table_name text NOT NULL,
    column_name text,
    problem text NOT NULL,
    fields jsonb NOT NULL,
    waits_for text,
    doctor_id text,
    set_aside_at timestamptz NOT NULL DEFAULT now(),
    definition text,
    digest bytea,
    PRIMARY KEY (definition, digest)
);

CREATE TABLE mednet.timetable (
    job text PRIMARY KEY,
    cron text NOT NULL,
    path text,
    tried_at timestamptz NOT NULL DEFAULT now(),
    failure text
);
