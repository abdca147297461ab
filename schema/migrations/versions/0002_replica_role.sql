DO $$
DECLARE
    tables CONSTANT text := 'mednet.doctors, mednet.questions, mednet.question_topics, mednet.question_keywords,
        mednet.publications, mednet.publication_authors, mednet.citations, mednet.activity';
    usual_timeout CONSTANT text := current_setting('lock_timeout');
    found_trigger record;
BEGIN
    -- Autovacuum gives way to this lock, and writers do not wait for it.
    EXECUTE format('LOCK %s IN SHARE UPDATE EXCLUSIVE MODE', tables);
    -- All eight waits together are shorter than a deadlock check, so it is never the site that gives way.
    SET LOCAL lock_timeout = '100ms';
    FOR attempts_left IN REVERSE 60..0 LOOP
        BEGIN
            EXECUTE format('LOCK %s IN SHARE ROW EXCLUSIVE MODE', tables);
            EXIT;
        EXCEPTION WHEN lock_not_available THEN
            IF attempts_left = 0 THEN RAISE; END IF;
            PERFORM pg_sleep(0.5);
        END;
    END LOOP;
    PERFORM set_config('lock_timeout', usual_timeout, true);

    FOR found_trigger IN
        SELECT tgrelid::regclass AS relation, tgname FROM pg_trigger
        WHERE tgrelid = ANY (string_to_array(tables, ',')::regclass[]) AND (
            tgname IN ('log_inserts', 'log_updates', 'log_deletes', 'log_truncates')
            OR tgname = 'drop_erased' AND EXISTS (TABLE mednet.erased_doctors))
    LOOP
        EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I', found_trigger.relation, found_trigger.tgname);
    END LOOP;
END $$;

-- Such a load may already have brought an erased doctor back.
DELETE FROM mednet.doctors WHERE EXISTS (TABLE mednet.erased_doctors) AND mednet.is_erased(id);
