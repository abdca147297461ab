-- One hash for each doctor, not for each row, and none on a site that has erased nobody.
WITH named AS MATERIALIZED (SELECT DISTINCT {column} AS id FROM {staged})
{action}
WHERE EXISTS (SELECT FROM mednet.erased_doctors)
    AND {column} IN (SELECT named.id FROM named WHERE mednet.is_erased(named.id))
