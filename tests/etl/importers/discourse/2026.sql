-- After 2025.sql. A topic can now have several solutions, and Post Voting's columns come with Discourse.
CREATE TABLE discourse_solved_topic_answers (solved_topic_id bigint NOT NULL, answer_post_id bigint NOT NULL);
INSERT INTO discourse_solved_topic_answers SELECT id, answer_post_id FROM discourse_solved_solved_topics;
UPDATE discourse_solved_solved_topics SET answer_post_id = 1003 WHERE topic_id = 10;

CREATE TABLE post_voting_votes (id bigint PRIMARY KEY);
ALTER TABLE posts ADD qa_vote_count int DEFAULT 0;
UPDATE posts SET like_count = 1, qa_vote_count = 2 WHERE id = 1002;
UPDATE posts SET qa_vote_count = NULL WHERE id = 1003;
