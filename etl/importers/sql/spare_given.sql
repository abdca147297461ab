DELETE FROM gone AS stored USING {staged} AS given WHERE {same_key} AND NOT given.is_deleted
