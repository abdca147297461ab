COPY paper_records (
    version, pmid, doi, pmc, openalex, title, published_at, abstract, keywords, is_retracted, orcids, is_deleted
) FROM STDIN
