CREATE TABLE members (id int PRIMARY KEY, full_name text, field text, banned boolean, signed_up timestamptz);
CREATE TABLE threads (
    id int PRIMARY KEY, member_id int REFERENCES members ON DELETE SET NULL,
    subject text, hide_name boolean, state text, posted timestamptz
);
CREATE TABLE replies (thread_id int REFERENCES threads ON DELETE CASCADE,
                      member_id int REFERENCES members ON DELETE CASCADE, posted timestamptz, deleted timestamptz);
CREATE TABLE page_views (member_id int REFERENCES members ON DELETE CASCADE,
                         thread_id int REFERENCES threads ON DELETE CASCADE, viewed timestamptz);
