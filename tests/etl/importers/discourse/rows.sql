-- A made-up forum, as Discourse stored it in 2018. Text that must stay out says "secret".
INSERT INTO users (id, username, name, created_at, last_seen_at, active)
SELECT id, username, name, '2024-01-01', '2024-03-01', true FROM (VALUES
    (-1, 'system', 'secret'), (-2, 'bot', 'secret'), (1, 'ana', 'Ana Ruiz'), (2, 'ben', ''), (3, 'cho', NULL),
    (4, 'suspended', NULL), (5, 'inactive', NULL), (6, 'silenced', NULL), (7, 'applicant', NULL),
    (8, 'staged', 'secret'), (9, 'shadow of cho', 'secret'), (50, 'newcomer', NULL)
) AS given (id, username, name);
UPDATE users SET suspended_till = '2024-02-01', silenced_till = '2024-02-01' WHERE id = 2;
UPDATE users SET approved = true, last_seen_at = NULL WHERE id = 3;
UPDATE users SET suspended_till = '3024-01-01' WHERE id = 4;
UPDATE users SET active = false WHERE id = 5;
UPDATE users SET silenced_till = '3024-01-01' WHERE id = 6;
UPDATE users SET last_seen_at = NULL WHERE id = 7;
UPDATE users SET staged = true WHERE id = 8;
INSERT INTO user_fields (id, name) VALUES (1, 'Licence number'), (2, 'Specialty');
INSERT INTO user_custom_fields (user_id, name, value) VALUES
    (1, 'user_field_1', 'A secret'), (1, 'user_field_2', 'Cardiology'), (1, 'user_field_2', 'Nephrology'),
    (2, 'user_field_2', ''), (9, 'master_id', '3'), (3, 'shadow_id', '9');

INSERT INTO categories (id, name, parent_category_id, read_restricted, topic_id) VALUES
    (1, 'Cases', NULL, false, 27), (2, 'Heart', 1, false, NULL), (3, 'Board', NULL, true, NULL),
    (4, 'Under board', 3, false, NULL), (5, 'Two under board', 4, false, NULL), (6, 'Peer review', 1, true, NULL),
    (7, 'Chairs', 3, true, NULL);
UPDATE categories SET name = 'secret ' || name WHERE id > 2;
-- Group 0 is everyone, 3 the staff and 12 a trust level. Permission 3 is only to read.
UPDATE users SET admin = true WHERE id IN (-1, 3);
UPDATE users SET moderator = true WHERE id = 6;
INSERT INTO site_settings (name, value) VALUES ('smtp_password', 'secret');
INSERT INTO group_users (group_id, user_id) VALUES
    (41, 1), (42, 1), (42, 2), (42, 4), (42, 8), (42, 9), (3, 3), (3, 6), (12, 2);
INSERT INTO category_groups (category_id, group_id, permission_type) VALUES
    (1, 0, 3), (1, 41, 1), (3, 41, 1), (3, 42, 3), (6, 3, 1), (6, 12, 2), (7, 41, 1);

-- Topics from 20 up must stay out. A post's id is its topic's and then its number.
INSERT INTO topics (id, title, user_id, category_id, archetype, created_at)
SELECT id, title, user_id, category_id, CASE WHEN id = 20 THEN 'private_message' ELSE 'regular' END, '2024-02-01'
FROM (VALUES
    (10, 'Apixaban in dialysis', 1, 2), (11, 'Gout flare', 2, 1), (12, 'Missed diagnosis', 9, 1),
    (13, 'Sent by e-mail', 8, 1), (14, 'By a deleted user', NULL, 1),
    (15, 'For the board', 1, 3), (16, 'Third level', 1, 5), (17, 'Reviewed', 2, 6), (18, 'For chairs', 1, 7),
    (20, 'secret message', 1, NULL), (21, 'secret unlisted and restricted', 1, 3), (25, 'secret unlisted', 1, 1),
    (26, 'secret deleted', 1, 1), (27, 'secret about', 1, 1), (28, 'secret draft', 1, 1),
    (29, 'secret hidden', 1, 1), (30, 'secret withdrawn', 1, 1), (31, 'secret welcome', -1, 1),
    (32, 'secret banner', 1, 1)
) AS given (id, title, user_id, category_id);
UPDATE topics SET closed = true WHERE id = 11;
UPDATE topics SET archived = true WHERE id = 14;
UPDATE topics SET visible = false WHERE id IN (21, 25);
UPDATE topics SET deleted_at = '2024-02-09' WHERE id = 26;
UPDATE topics SET archetype = 'banner' WHERE id = 32;
INSERT INTO shared_drafts (topic_id, category_id) VALUES (28, 2);

INSERT INTO posts (id, topic_id, post_number, user_id, raw, created_at)
SELECT 100 * id + 1, id, 1, user_id, 'On ' || title, created_at FROM topics;
INSERT INTO posts (id, topic_id, post_number, user_id, reply_to_post_number, post_type, raw, created_at)
SELECT id, id / 100, id % 100, user_id, reply_to, post_type, raw, '2024-02-02' FROM (VALUES
    (1002, 2, NULL, 1, 'Halve the dose'), (1003, 3, 1, 1, 'Prefer warfarin'), (1004, 6, 2, 1, 'Why?'),
    (1005, 1, NULL, 1, 'Thanks'), (1006, 9, NULL, 1, 'I once erred'), (1007, 9, 2, 1, 'So did I'),
    (1010, 2, NULL, 4, 'secret whisper'), (1011, 2, 10, 4, 'secret reply to a whisper'),
    (1012, 2, NULL, 3, 'secret notice'), (1013, 2, NULL, 2, 'secret moderator'), (1014, 2, NULL, 1, 'secret hidden'),
    (1015, 2, NULL, 1, 'secret deleted'), (1016, 2, NULL, 1, 'secret withdrawn'), (1017, -2, NULL, 1, 'secret bot'),
    (1102, 8, NULL, 1, 'Colchicine'), (1103, 2, 2, 1, 'Steroids worked'),
    (1202, 9, NULL, 1, 'More detail'), (1402, NULL, NULL, 1, 'Refer'),
    (1502, 2, NULL, 1, 'Resect'), (1503, 2, NULL, 4, 'secret whisper to the board')
    UNION ALL SELECT 100 * id + 2, 2, NULL, 1, 'secret answer' FROM topics WHERE id >= 20
    UNION ALL SELECT 100 * id + 3, 3, 2, 1, 'secret comment' FROM topics WHERE id >= 20
) AS given (id, user_id, reply_to, post_type, raw);
UPDATE posts SET hidden = true WHERE id IN (1014, 2901);
UPDATE posts SET deleted_at = '2024-02-09' WHERE id = 1015;
UPDATE posts SET user_deleted = true WHERE id IN (1016, 3001);
UPDATE posts SET like_count = 3 WHERE id = 1002;
INSERT INTO topic_custom_fields (topic_id, name, value) VALUES
    (10, 'accepted_answer_post_id', '1002'), (11, 'accepted_answer_post_id', '1103'),
    (21, 'accepted_answer_post_id', '2102'), (13, 'accepted_answer_post_id', ''), (10, 'other', '1003');

INSERT INTO tags (id, name) VALUES
    (1, 'kidney'), (2, 'gout'), (3, 'secret-staff'), (4, 'secret-in-private'), (5, 'secret-for-board'),
    (6, 'secret-group-for-board');
INSERT INTO tag_group_memberships (tag_group_id, tag_id) VALUES (1, 1), (2, 1), (2, 3), (3, 6);
INSERT INTO tag_group_permissions (tag_group_id, group_id) VALUES (1, 0), (1, 3), (2, 3), (3, 0);
INSERT INTO category_tags (category_id, tag_id) VALUES (1, 2), (3, 2), (3, 5);
INSERT INTO category_tag_groups (category_id, tag_group_id) VALUES (3, 3);
INSERT INTO topic_tags (topic_id, tag_id)
VALUES (10, 1), (11, 1), (11, 2), (10, 3), (10, 5), (10, 6), (15, 1), (15, 5)
UNION ALL SELECT id, 4 FROM topics WHERE id >= 15;
INSERT INTO tag_users (user_id, tag_id, notification_level) VALUES
    (1, 1, 3), (1, 2, 0), (2, 1, 2), (2, 2, 4), (3, 1, 1), (9, 1, 3), (1, 3, 3), (1, 4, 3), (1, 5, 3), (1, 6, 3);

INSERT INTO topic_links (topic_id, post_id, url)
SELECT post_id / 100, post_id, url FROM (VALUES
    (1001, 'https://pubmed.ncbi.nlm.nih.gov/111/?from=x'), (1002, 'http://www.ncbi.nlm.nih.gov/pubmed/111'),
    (1002, 'https://pmc.ncbi.nlm.nih.gov/articles/PMC222/#s1'), (1004, 'https://doi.org/10.1000/S01%2820%293-X'),
    (1101, 'https://www.ncbi.nlm.nih.gov/pmc/articles/PMC333/pdf/a.pdf'), (1101, 'http://dx.doi.org/10.1000%2Fb'),
    (1102, 'https://www.journal.example/doi/full/10.1000/C?query=home'),
    (1102, 'https://journal.example/doi/10.1000/c/abstract'),
    (1101, 'https://pubmed.ncbi.nlm.nih.gov/?term=2020'), (1101, 'https://www.ncbi.nlm.nih.gov/gene/444'),
    (1101, 'https://other.example/pubmed.ncbi.nlm.nih.gov/555')
    UNION ALL SELECT id, 'https://doi.org/10.1000/secret' || id FROM posts WHERE raw LIKE '%secret%'
) AS given (post_id, url);

-- Action 1 is a bookmark, and 2 a like.
INSERT INTO post_actions (user_id, post_id, post_action_type_id, created_at, deleted_at)
SELECT user_id, post_id, action, '2024-02-03', deleted_at::timestamp FROM (VALUES
    (3, 1002, 1, NULL), (1, 1101, 1, NULL), (2, 1101, 1, '2024-02-04'), (6, 1002, 2, NULL), (9, 1001, 1, NULL)
    UNION ALL SELECT 4, id, 1, NULL FROM posts WHERE raw LIKE '%secret%'
) AS given (user_id, post_id, action, deleted_at);

INSERT INTO topic_users (user_id, topic_id, last_read_post_number, first_visited_at, last_visited_at)
SELECT user_id, topic_id, last_read, '2024-02-04', last_visit::timestamp FROM (VALUES
    (2, 10, 5, '2024-02-05'), (3, 11, 1, '2024-02-04'), (1, 12, 1, '2024-02-20'), (6, 11, NULL, '2024-02-04'),
    (9, 12, 2, '2024-02-04'), (-1, 10, 1, '2024-02-04'), (2, 15, 1, '2024-02-04')
    UNION ALL SELECT 2, id, 1, '2024-02-05' FROM topics WHERE id >= 20
) AS given (user_id, topic_id, last_read, last_visit);
