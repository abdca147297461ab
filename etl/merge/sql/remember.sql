-- The kept account joins the old one's cohort, whether or not that has asked anything.
INSERT INTO mednet.merged_doctors (digest, doctor_id, salt, cohort)
VALUES (sha256(:salt || convert_to(:id, 'UTF8')), :into, :salt, mednet.cohort(:id))
ON CONFLICT (digest, doctor_id) DO UPDATE SET merged_at = now()
