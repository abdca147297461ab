-- No foreign key, which would fail a site's TRUNCATE.
CREATE TABLE mednet.paper_ids (
    id text PRIMARY KEY,
    publication_id text,
    version integer,
    is_retracted boolean NOT NULL DEFAULT false
);
CREATE INDEX paper_ids_by_publication ON mednet.paper_ids (publication_id);
CREATE INDEX retracted_paper_ids ON mednet.paper_ids (publication_id) WHERE is_retracted;

-- The one form of a DOI, or of an id in PubMed, PubMed Central, OpenAlex or arXiv. Null for any other text.
CREATE FUNCTION mednet.standard_paper_id(id text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
SELECT CASE
    WHEN octet_length(id) > 1000 OR id !~* '^(10\.|arxiv|doi|dx|http|openalex|pm|pubmed|www)' THEN NULL
    WHEN id ~ '^(pmid:|pmc:|openalex:W)[1-9][0-9]{0,11}$' THEN id
    WHEN id ~* '^((https?://)?(dx\.|www\.)?doi\.org/|doi:? *)?10\.48550/arxiv\..'
        THEN 'arxiv:' || substr(lower(id), strpos(lower(id), 'arxiv.') + 6)
    WHEN id ~* '^(((https?://)?(dx\.|www\.)?doi\.org/|doi:? *)10\.[0-9.]+|10\.[0-9]{4}[0-9.]*)/.'
        THEN 'doi:' || lower(substr(id, strpos(id, '10.')))
    WHEN id ~* '^(pmid:? *|(https?://)?(www\.)?(pubmed\.ncbi\.nlm\.nih\.gov|ncbi\.nlm\.nih\.gov/pubmed)/)[0-9]{1,9}/?$'
        THEN 'pmid:' || substring(id FROM '[0-9]+')::bigint
    WHEN id ~* '^(pmc(id)?:? *|(https?://)?(www\.ncbi\.nlm\.nih\.gov/pmc|pmc\.ncbi\.nlm\.nih\.gov)/articles/)(pmc)?[0-9]{1,9}/?$'
        THEN 'pmc:' || substring(id FROM '[0-9]+')::bigint
    WHEN id ~* '^(openalex:|(https?://)?openalex\.org/)w[0-9]{1,12}$'
        THEN 'openalex:W' || substring(id FROM '[0-9]+')
    WHEN id ~* '^arxiv:.' THEN lower(id)
END $$;
