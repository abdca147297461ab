-- The columns of Discourse that the mapping reads, and that every version since 2018 has.
CREATE TABLE users (
    id int PRIMARY KEY, username varchar(60) NOT NULL, name varchar, created_at timestamp NOT NULL,
    last_seen_at timestamp, active boolean NOT NULL DEFAULT false, approved boolean NOT NULL DEFAULT false,
    staged boolean NOT NULL DEFAULT false, suspended_till timestamp, silenced_till timestamp, ip_address inet,
    admin boolean NOT NULL DEFAULT false, moderator boolean DEFAULT false
);
CREATE TABLE site_settings (name varchar NOT NULL, value text);
CREATE TABLE group_users (group_id int NOT NULL, user_id int NOT NULL);
CREATE TABLE category_groups (category_id int NOT NULL, group_id int NOT NULL, permission_type int DEFAULT 1);
CREATE TABLE user_fields (id int PRIMARY KEY, name varchar NOT NULL);
CREATE TABLE user_custom_fields (user_id int NOT NULL, name varchar(256) NOT NULL, value text);
CREATE TABLE categories (
    id int PRIMARY KEY, name varchar(50) NOT NULL, parent_category_id int, topic_id int,
    read_restricted boolean NOT NULL DEFAULT false
);
CREATE TABLE topics (
    id int PRIMARY KEY, title varchar NOT NULL, user_id int, category_id int, created_at timestamp NOT NULL,
    archetype varchar NOT NULL DEFAULT 'regular', visible boolean NOT NULL DEFAULT true, deleted_at timestamp,
    closed boolean NOT NULL DEFAULT false, archived boolean NOT NULL DEFAULT false
);
CREATE TABLE posts (
    id int PRIMARY KEY, topic_id int NOT NULL, post_number int NOT NULL, reply_to_post_number int, user_id int,
    raw text NOT NULL, created_at timestamp NOT NULL, post_type int NOT NULL DEFAULT 1, deleted_at timestamp,
    user_deleted boolean NOT NULL DEFAULT false, hidden boolean NOT NULL DEFAULT false,
    like_count int NOT NULL DEFAULT 0
);
CREATE TABLE shared_drafts (topic_id int NOT NULL, category_id int NOT NULL);
CREATE TABLE topic_custom_fields (topic_id int NOT NULL, name varchar(256) NOT NULL, value text);
CREATE TABLE topic_links (
    topic_id int NOT NULL, post_id int, url varchar NOT NULL, internal boolean NOT NULL DEFAULT false
);
CREATE TABLE topic_users (
    user_id int NOT NULL, topic_id int NOT NULL, last_read_post_number int,
    first_visited_at timestamp, last_visited_at timestamp
);
CREATE TABLE post_actions (
    user_id int NOT NULL, post_id int NOT NULL, post_action_type_id int NOT NULL,
    created_at timestamp NOT NULL, deleted_at timestamp
);
CREATE TABLE tags (id int PRIMARY KEY, name varchar NOT NULL);
CREATE TABLE topic_tags (topic_id int NOT NULL, tag_id int NOT NULL);
CREATE TABLE tag_users (user_id int NOT NULL, tag_id int NOT NULL, notification_level int NOT NULL);
CREATE TABLE tag_group_memberships (tag_group_id int NOT NULL, tag_id int NOT NULL);
CREATE TABLE tag_group_permissions (tag_group_id bigint NOT NULL, group_id bigint NOT NULL);
CREATE TABLE category_tags (category_id int NOT NULL, tag_id int NOT NULL);
CREATE TABLE category_tag_groups (category_id int NOT NULL, tag_group_id int NOT NULL);
