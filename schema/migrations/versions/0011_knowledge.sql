-- Every lock is taken first, with waits so short that it is never the site that gives way in a deadlock.
DO $$
DECLARE
    usual_timeout CONSTANT text := current_setting('lock_timeout');
BEGIN
    -- Autovacuum gives way to this lock, and writers do not wait for it.
    LOCK mednet.doctors, mednet.publications, mednet.routes IN SHARE UPDATE EXCLUSIVE MODE;
    SET LOCAL lock_timeout = '100ms';
    FOR attempts_left IN REVERSE 60..0 LOOP
        BEGIN
            LOCK mednet.doctors, mednet.publications, mednet.routes;
            EXIT;
        EXCEPTION WHEN lock_not_available THEN
            IF attempts_left = 0 THEN RAISE; END IF;
            PERFORM pg_sleep(0.5);
        END;
    END LOOP;
    PERFORM set_config('lock_timeout', usual_timeout, true);
END $$;

ALTER TABLE mednet.doctors
    ADD COLUMN orcid text, ADD COLUMN about text, ADD COLUMN is_expert boolean NOT NULL DEFAULT false;
ALTER TABLE mednet.publications
    ADD COLUMN keywords text, ADD COLUMN is_retracted boolean NOT NULL DEFAULT false;
ALTER TABLE mednet.routes ADD COLUMN by_knowledge boolean NOT NULL DEFAULT false;

-- A doctor's lists draw on their papers' titles, and name them.
CREATE FUNCTION mednet.log_authors() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    INSERT INTO mednet.changes (subject, key)
    SELECT 'doctor', doctor_id FROM mednet.publication_authors WHERE publication_id = NEW.id;
    RETURN NULL;
END $$;

CREATE TRIGGER log_authors AFTER UPDATE OF title, is_retracted ON mednet.publications FOR EACH ROW
WHEN ((OLD.title, OLD.is_retracted) IS DISTINCT FROM (NEW.title, NEW.is_retracted))
EXECUTE FUNCTION mednet.log_authors();
ALTER TABLE mednet.publications ENABLE ALWAYS TRIGGER log_authors;
