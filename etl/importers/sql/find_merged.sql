-- One hash for each doctor, not for each row, and none on a site that has merged nobody.
WITH named AS MATERIALIZED (SELECT DISTINCT {column} AS id FROM {staged})
SELECT id, mednet.merged_into(id) FROM named
WHERE EXISTS (TABLE mednet.merged_doctors)
    AND sha256((SELECT salt FROM mednet.merged_doctors LIMIT 1) || convert_to(id, 'UTF8'))
        IN (SELECT digest FROM mednet.merged_doctors)
    AND mednet.merged_into(id) IS NOT NULL
