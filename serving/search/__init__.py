"""Search on a site: what is read from Postgres, and how it is kept up."""
