-- A label that was stored with decomposed accents gives way to its composed form.
DELETE FROM {table} AS stored
WHERE CASE WHEN getdatabaseencoding() = 'UTF8' THEN {label} IS NOT NFC NORMALIZED END
    AND (question_id, normalize({label})) IN (SELECT question_id, {label} FROM {staged} WHERE {good})
