-- `place` is a record's turn among all the files.
CREATE TEMPORARY TABLE paper_records (
    place bigint GENERATED ALWAYS AS IDENTITY,
    version integer, pmid text, doi text, pmc text, openalex text,
    title text, published_at timestamptz, abstract text, keywords text,
    is_retracted boolean, orcids text, is_deleted boolean,
    ids text[] GENERATED ALWAYS AS (array_remove(ARRAY[
        mednet.standard_paper_id(pmid), mednet.standard_paper_id(doi),
        mednet.standard_paper_id(pmc), mednet.standard_paper_id(openalex)
    ], NULL)) STORED
) ON COMMIT DROP;

CREATE TEMPORARY TABLE twins (twin text, kept text) ON COMMIT DROP
