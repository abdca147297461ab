CREATE FUNCTION mednet.is_erased(doctor_id text) RETURNS boolean
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM mednet.erased_doctors
        WHERE digest = sha256((SELECT salt FROM mednet.erased_doctors LIMIT 1) || convert_to(doctor_id, 'UTF8'))
    );
END $$;

CREATE FUNCTION mednet.drop_row() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RETURN NULL;
END $$;

CREATE FUNCTION mednet.drop_author() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.author_id := NULL;
    RETURN NEW;
END $$;

CREATE TRIGGER drop_erased BEFORE INSERT OR UPDATE OF id ON mednet.doctors
FOR EACH ROW WHEN (mednet.is_erased(NEW.id)) EXECUTE FUNCTION mednet.drop_row();

CREATE TRIGGER drop_erased BEFORE INSERT OR UPDATE OF author_id ON mednet.questions
FOR EACH ROW WHEN (mednet.is_erased(NEW.author_id)) EXECUTE FUNCTION mednet.drop_author();

CREATE TRIGGER drop_erased BEFORE INSERT OR UPDATE OF doctor_id ON mednet.publication_authors
FOR EACH ROW WHEN (mednet.is_erased(NEW.doctor_id)) EXECUTE FUNCTION mednet.drop_row();

CREATE TRIGGER drop_erased BEFORE INSERT OR UPDATE OF doctor_id ON mednet.activity
FOR EACH ROW WHEN (mednet.is_erased(NEW.doctor_id)) EXECUTE FUNCTION mednet.drop_row();

-- Row triggers slow a bulk load down, so they stay off until the first erasure.
ALTER TABLE mednet.doctors DISABLE TRIGGER drop_erased;
ALTER TABLE mednet.questions DISABLE TRIGGER drop_erased;
ALTER TABLE mednet.publication_authors DISABLE TRIGGER drop_erased;
ALTER TABLE mednet.activity DISABLE TRIGGER drop_erased;
