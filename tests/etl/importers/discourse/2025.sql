-- What Discourse had moved by 2025. Whatever stays in the old places is stale, and here it is made wrong.
CREATE TABLE anonymous_users (user_id int NOT NULL, master_user_id int NOT NULL, active boolean NOT NULL);
INSERT INTO anonymous_users VALUES (9, 3, false);
DELETE FROM user_custom_fields WHERE name IN ('master_id', 'shadow_id');

CREATE TABLE bookmarks (
    user_id bigint NOT NULL, bookmarkable_type varchar, bookmarkable_id bigint, created_at timestamp NOT NULL
);
INSERT INTO bookmarks SELECT *, '2024-02-03' FROM (VALUES
    (3, 'Post', 1002), (1, 'Topic', 11), (9, 'Post', 1001), (2, 'Chat::Message', 1001), (2, 'Chat::Message', 10)
    UNION ALL SELECT 4, 'Post', id FROM posts WHERE raw LIKE '%secret%'
    UNION ALL SELECT 4, 'Topic', id FROM topics WHERE id >= 20
) AS given;
UPDATE post_actions SET deleted_at = NULL;

CREATE TABLE discourse_solved_solved_topics (id bigint PRIMARY KEY, topic_id bigint NOT NULL, answer_post_id int);
INSERT INTO discourse_solved_solved_topics VALUES (1, 10, 1002), (2, 11, 1103), (3, 21, 2102);
UPDATE topic_custom_fields SET value = '1003' WHERE topic_id = 10;
