-- No record blanks a value, or undoes a retraction.
UPDATE mednet.publications AS old SET (title, published_at, abstract, keywords, is_retracted)
    = (new.title, new.published_at, new.abstract, new.keywords, new.is_retracted)
FROM (
    SELECT id,
        coalesce(CASE WHEN is_outranked THEN stored.title END, given.title, stored.title) AS title,
        coalesce(CASE WHEN is_outranked THEN stored.published_at END, given.published_at, stored.published_at) AS published_at,
        coalesce(CASE WHEN is_outranked THEN stored.abstract END, given.abstract, stored.abstract) AS abstract,
        coalesce(CASE WHEN is_outranked THEN stored.keywords END, given.keywords, stored.keywords) AS keywords,
        stored.is_retracted OR given.is_retracted AS is_retracted
    FROM papers AS given JOIN mednet.publications AS stored USING (id)
) AS new
WHERE new.id = old.id
    AND (new.title, new.published_at, new.abstract, new.keywords, new.is_retracted)
        IS DISTINCT FROM (old.title, old.published_at, old.abstract, old.keywords, old.is_retracted)
