-- A template, filled in for each kind of statement on a table that the site writes.
-- The plan is kept from the first call, and a nested loop that suits one row would never finish a million.
CREATE FUNCTION mednet.audit_{table}_{event}s() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_nestloop = off SET jit = off AS $$
BEGIN
    PERFORM mednet.audit(action, question_id, doctor_id, details) FROM (
        WITH changed (action, question_id, doctor_id, details) AS ({changes}),
        is_bulk AS (SELECT EXISTS (SELECT FROM changed OFFSET 1000))
        SELECT * FROM changed WHERE NOT (TABLE is_bulk)
        UNION ALL
        SELECT action, NULL, NULL, concat_ws(
            ', ', CASE WHEN min(details) = max(details) THEN min(details) END,
            to_char(count(*), 'FM9,999,999,999') || ' at once')
        FROM changed WHERE (TABLE is_bulk) GROUP BY action
    ) AS edits;
    RETURN NULL;
END $$;
REVOKE EXECUTE ON FUNCTION mednet.audit_{table}_{event}s FROM PUBLIC;

CREATE TRIGGER log_edits_of_{event}s AFTER {event} ON mednet.{table} REFERENCING {transition_tables}
FOR EACH STATEMENT EXECUTE FUNCTION mednet.audit_{table}_{event}s();
ALTER TABLE mednet.{table} ENABLE ALWAYS TRIGGER log_edits_of_{event}s;
