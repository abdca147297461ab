"""The Postgres tables. The site writes those in `SITE_TABLES`; the rest are the product's own records."""

from datetime import datetime
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    DateTime,
    Double,
    ForeignKey,
    Identity,
    Index,
    Integer,
    Interval,
    LargeBinary,
    MetaData,
    Table,
    Text,
    Uuid,
    false,
    func,
    text,
    true,
)
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

from .personal import Personal, Quoting

SCHEMA = "mednet"
QUESTION_STATUSES = ("published", "closed", "draft", "removed")
ACTIVITY_KINDS = ("view", "answer", "comment", "save", "dismiss")
STANCES = ("follow", "mute")
ACTIONS = ("pin", "block")
IMPRESSION_TASKS = ("view", "answer")
ROUTE_OUTCOMES = (
    *("answered", "answered_by_other", "dismissed", "expired", "withdrawn", "closed"),
    *("referred", "away"),
)
ROLES = ("app", "editor", "analyst", "admin")
MAX_ID_BYTES = 2000  # Postgres compresses longer keys, which Neo4j's indexes would then refuse

metadata = MetaData(schema=SCHEMA)


def _time(name: str, **options: bool) -> Column[datetime]:
    return Column(name, DateTime(timezone=True), **options)  # pyright: ignore[reportArgumentType]


def _key_to(table: str, name: str) -> Column[str]:
    parent = ForeignKey(f"{table}.id", onupdate="CASCADE", ondelete="CASCADE")
    return Column(name, Text, parent, primary_key=True, nullable=False)


def _loose_key_to(
    table: Table, name: str, primary_key: bool = True, nullable: bool = False, **info: Personal
) -> Column[str]:
    """Triggers stand in for the foreign key, so that the row outlasts a TRUNCATE. Its parent may be gone."""
    return Column(name, Text, primary_key=primary_key, nullable=nullable, info={"parent": table, **info})


def parent_of(column: Column) -> Table | None:
    """The table whose ids a column holds."""
    return next((key.column.table for key in column.foreign_keys), column.info.get("parent"))


def personal_columns() -> dict[Column, Personal]:
    """All that name a doctor, `doctors.id` first. A key to it, or any `doctor_id`, need not say so."""
    tables = sorted(metadata.tables.values(), key=lambda table: table is not doctors)
    return {
        column: column.info.get("personal", Personal())
        for table in tables
        for column in table.columns
        if "personal" in column.info or column.name == "doctor_id" or parent_of(column) is doctors
    }


def quoting_columns() -> dict[Column, Quoting]:
    columns = (column for table in metadata.tables.values() for column in table.columns)
    return {column: column.info["quoting"] for column in columns if "quoting" in column.info}


def _personal(name: str, personal: Personal, **options: Any) -> Column[str]:
    return Column(name, Text, info={"personal": personal}, **options)


def _failure(name: str, anything_if: str = "false") -> Column[str]:
    return Column(name, Text, info={"quoting": Quoting(anything_if)})


def _logged_key() -> Column[str]:
    is_doctors = "subject IN ('doctor', 'activity', 'impression')"
    return _personal("key", Personal(only_if=is_doctors, on_merge="leave", on_erasure="leave"))


def _xid() -> Column[int]:
    """The transaction that made a change, by which a reader tells what it has seen, whenever that commits."""
    return Column(
        "xid", BigInteger, nullable=False, server_default=text("pg_current_xact_id()::text::bigint")
    )


def _one_of(name: str, values: tuple[str, ...]) -> CheckConstraint:
    return CheckConstraint(f"{name} IN {values}", name=f"known_{name}")


def _indexable(name: str) -> CheckConstraint:
    return CheckConstraint(f"octet_length({name}) BETWEEN 1 AND {MAX_ID_BYTES}", name=f"length_of_{name}")


def _plain(name: str) -> CheckConstraint:
    """A snapshot keeps a doctor's groups one to a line, so a line break would make two groups of one."""
    return CheckConstraint(rf"{name} !~ '[\x01-\x1f]'", name=f"plain_{name}")


doctors = Table(
    "doctors",
    metadata,
    _personal("id", Personal(on_merge="delete"), primary_key=True),
    Column("name", Text),
    Column("specialty", Text),
    Column("subspecialty", Text),
    Column("status", Text, nullable=False, server_default="active"),
    Column("routable", Boolean, nullable=False, server_default=true()),
    _time("joined_at"),
    Column("orcid", Text),
    Column("about", Text),
    Column("is_expert", Boolean, nullable=False, server_default=false()),
    _time("away_until"),
    Column("max_requests", Integer),
    _indexable("id"),
    Index("doctors_away", "away_until", postgresql_where=text("away_until IS NOT NULL")),
    Index("doctors_with_caps", "max_requests", postgresql_where=text("max_requests IS NOT NULL")),
)

questions = Table(
    "questions",
    metadata,
    Column("id", Text, primary_key=True),
    Column("title", Text),
    Column("body", Text),
    Column("author_id", Text, ForeignKey("doctors.id", onupdate="CASCADE", ondelete="SET NULL")),
    Column("is_anonymous", Boolean, nullable=False, server_default=false()),
    Column("status", Text, nullable=False, server_default="published"),
    _time("created_at", nullable=False),
    Column("audience", Text),
    _indexable("id"),
    _one_of("status", QUESTION_STATUSES),
    _plain("audience"),
    Index("questions_by_author", "author_id"),
    Index("questions_by_audience", "audience", postgresql_where=text("audience <> ''")),
)

question_topics = Table(
    "question_topics",
    metadata,
    _key_to("questions", "question_id"),
    Column("topic", Text, primary_key=True),
    _indexable("topic"),
    Index("question_topics_by_topic", "topic"),
)

question_keywords = Table(
    "question_keywords",
    metadata,
    _key_to("questions", "question_id"),
    Column("keyword", Text, primary_key=True),
)

publications = Table(
    "publications",
    metadata,
    Column("id", Text, primary_key=True),
    Column("title", Text),
    _time("published_at"),
    Column("abstract", Text),
    Column("keywords", Text),
    Column("is_retracted", Boolean, nullable=False, server_default=false()),
    _indexable("id"),
)

publication_authors = Table(
    "publication_authors",
    metadata,
    _key_to("publications", "publication_id"),
    _key_to("doctors", "doctor_id"),
    Index("publication_authors_by_doctor", "doctor_id"),
)

citations = Table(
    "citations",
    metadata,
    _key_to("questions", "question_id"),
    _key_to("publications", "publication_id"),
    _time("cited_at"),
    Index("citations_by_publication", "publication_id"),
)

activity = Table(
    "activity",
    metadata,
    _key_to("doctors", "doctor_id"),
    _key_to("questions", "question_id"),
    Column("kind", Text, primary_key=True),
    _time("occurred_at", primary_key=True),
    _one_of("kind", ACTIVITY_KINDS),
    Index("activity_by_question", "question_id"),
    Index("answers_by_question", "question_id", postgresql_where=text("kind = 'answer'")),
)

# The view `events` has the rows of `activity`, and each of these as an `answer`.
answers = Table(
    "answers",
    metadata,
    Column("id", Text, primary_key=True),
    _loose_key_to(questions, "question_id", primary_key=False),
    _loose_key_to(doctors, "doctor_id", primary_key=False, nullable=True),
    Column("body", Text),
    Column("votes", Integer, nullable=False, server_default="0"),
    Column("is_accepted", Boolean, nullable=False, server_default=false()),
    _time("created_at", nullable=False),
    _indexable("id"),
    Index("answers_to_question", "question_id"),
    Index("answers_by_doctor", "doctor_id"),
)

synonyms = Table(
    "synonyms",
    metadata,
    Column("term", Text, primary_key=True),
    Column("means", Text, primary_key=True),
    _indexable("term"),
    _indexable("means"),
)

doctor_topics = Table(
    "doctor_topics",
    metadata,
    _loose_key_to(doctors, "doctor_id"),
    Column("topic", Text, primary_key=True),
    Column("stance", Text, nullable=False, server_default="follow"),
    _indexable("topic"),
    _one_of("stance", STANCES),
    Index("doctor_topics_by_topic", "topic"),
)

# If a merge moved a row, the audit log would say that the doctor had left the group.
doctor_groups = Table(
    "doctor_groups",
    metadata,
    _loose_key_to(doctors, "doctor_id", personal=Personal(on_merge="copy")),
    Column("name", Text, primary_key=True),
    _indexable("name"),
    _plain("name"),
    Index("doctor_groups_by_name", "name"),
)

# The next two take any number of like rows. An import knows a row by the `key` in their `info`.
placements = Table(
    "placements",
    metadata,
    _loose_key_to(questions, "question_id", primary_key=False),
    Column("action", Text, nullable=False),
    Column("specialty", Text),
    _time("starts_at"),
    _time("ends_at"),
    _one_of("action", ACTIONS),
    Index("placements_by_question", "question_id"),
    info={"key": ("question_id", "action", "specialty", "starts_at")},
)

impressions = Table(
    "impressions",
    metadata,
    # Moving would be slow, since a trigger checks each updated row by itself.
    _loose_key_to(doctors, "doctor_id", primary_key=False, personal=Personal(on_merge="copy")),
    _loose_key_to(questions, "question_id", primary_key=False),
    _time("shown_at", nullable=False),
    Column("surface", Text, nullable=False, server_default="feed"),
    Column("position", Integer),
    Column("request_id", Text),
    Column("release", BigInteger),
    Column("reason", Text),
    Column("task", Text, nullable=False, server_default="view"),
    Column("score", Double),
    Column("team", Text),
    _one_of("task", IMPRESSION_TASKS),
    Index("impressions_by_doctor", "doctor_id", "shown_at"),
    Index("impressions_by_question", "question_id"),
    info={"key": ("doctor_id", "question_id", "shown_at", "surface")},
)

# Each table comes after those that it refers to.
SITE_TABLES = (
    doctors,
    questions,
    question_topics,
    question_keywords,
    publications,
    publication_authors,
    citations,
    activity,
    answers,
    synonyms,
    doctor_topics,
    doctor_groups,
    placements,
    impressions,
)

# The page of a feed to which an app has credited an event.
attributions = Table(
    "attributions",
    metadata,
    _loose_key_to(doctors, "doctor_id"),
    _loose_key_to(questions, "question_id"),
    Column("request_id", Text, primary_key=True),
    _time("occurred_at", nullable=False),
    Index("attributions_by_question", "question_id"),
)

# Who was asked to answer what. A route is open while it has no outcome. One that `is_old` counts towards
# the day's old questions. `referred_from` is the route of the colleague who passed the question on.
routes = Table(
    "routes",
    metadata,
    _loose_key_to(questions, "question_id", primary_key=False),
    _loose_key_to(doctors, "doctor_id", primary_key=False),
    Column("source", Text, nullable=False, server_default="model"),
    Column("routed_at", DateTime(timezone=True), nullable=False, server_default=func.now()),
    _time("expires_at", nullable=False),
    _time("ended_at"),
    Column("outcome", Text),
    Column("rank", Integer),
    Column("score", Double),
    Column("release", BigInteger),
    Column("reason", Text),
    Column("reason_id", Text),
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("by_knowledge", Boolean, nullable=False, server_default=false()),
    Column("is_old", Boolean, nullable=False, server_default=false()),
    Column("referred_from", BigInteger),
    _one_of("source", ("model", "editor", "colleague")),
    _one_of("outcome", ROUTE_OUTCOMES),
    Index("open_routes", "doctor_id", "question_id", unique=True, postgresql_where=text("outcome IS NULL")),
    Index("routes_by_question", "question_id"),
    Index("routes_by_doctor", "doctor_id"),
    Index("routes_by_expiry", "expires_at", postgresql_where=text("outcome IS NULL")),
)

# Triggers add a row in the transaction that causes it. It outlasts its question and its route.
# A reader gives it its `position` once it has committed, so that no cursor can pass it by.
notifications = Table(
    "notifications",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("position", BigInteger),
    Column("kind", Text, nullable=False),
    Column("doctor_id", Text, nullable=False),
    Column("question_id", Text, nullable=False),
    Column("created_at", DateTime(timezone=True), nullable=False, server_default=func.now()),
    Column("route_id", BigInteger),
    Column("outcome", Text),
    Column("answer_id", Text),
    _time("answered_at"),
    _one_of("kind", ("asked", "ended", "answered")),
    Index("notifications_in_order", "position", unique=True),
    Index("notifications_by_doctor", "doctor_id"),
    Index("notifications_by_question", "question_id"),
)

# One row. No answer up to `history_until` is news. The rest is the webhook's: the last position that it
# `delivered`, and how its last attempt went.
outbox = Table(
    "outbox",
    metadata,
    Column("history_until", DateTime(timezone=True), nullable=False, server_default="-infinity"),
    Column("delivered", BigInteger, nullable=False, server_default="0"),
    _time("tried_at"),
    Column("failure", Text),
    Index("one_outbox", text("(true)"), unique=True),
)

# What a send gave a doctor, so that a retry gives the same. `number` counts that doctor's digests, so of two
# that were made at once only one is stored. An entry is a question's id, a score, a reason and its id.
digests = Table(
    "digests",
    metadata,
    _personal("doctor_id", Personal(same_if=("send_id",)), primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("send_id", Text, nullable=False),
    Column("made_at", DateTime(timezone=True), nullable=False, server_default=func.now()),
    Column("request_id", Text, nullable=False),
    Column("entries", JSON, nullable=False),
)

# `digest` is SHA-256 of the key, which is random and long, and so needs no salt.
api_keys = Table(
    "api_keys",
    metadata,
    Column("digest", LargeBinary, primary_key=True),
    Column("name", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("created_at", DateTime(timezone=True), nullable=False, server_default=func.now()),
    _time("revoked_at"),
    _time("expires_at"),
    _time("last_used_at"),
    _one_of("role", ROLES),
    Index("valid_keys", "name", unique=True, postgresql_where=text("revoked_at IS NULL")),
)

# Who is signed in to the console: by a key, or with the `name` and `role` that single sign-on gave.
# `digest` is SHA-256 of the cookie.
sessions = Table(
    "sessions",
    metadata,
    Column("digest", LargeBinary, primary_key=True),
    Column("key_digest", LargeBinary, ForeignKey("api_keys.digest", ondelete="CASCADE")),
    _time("expires_at", nullable=False),
    Column("name", Text),
    Column("role", Text),
)

# The audit log. `editor` is who made a change, and `source` by which way. A row outlasts what it names.
edits = Table(
    "edits",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("made_at", DateTime(timezone=True), nullable=False, server_default=func.now()),
    Column("editor", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("question_id", Text),
    # A refused attempt may name a question that the doctor may not see.
    _personal(
        "doctor_id",
        Personal(
            withheld=("editor", "details", "failure"),
            exported_if="failure IS NULL",
            also_cleared=("details",),
        ),
    ),
    Column("details", Text),
    _time("finished_at"),
    _failure("failure"),
    Column("source", Text, nullable=False, server_default="console"),
    Index("edits_by_question", "question_id"),
    Index("edits_by_doctor", "doctor_id", postgresql_where=text("doctor_id IS NOT NULL")),
)

# Figures that take too long to count at each look. They name no doctor.
summaries = Table(
    "summaries",
    metadata,
    Column("name", Text, primary_key=True),
    Column("version", Integer, nullable=False),
    _time("made_at", nullable=False),
    Column("seconds", Double, nullable=False),
    Column("content", JSONB, nullable=False),
)

# One runs while it has no outcome. `started_at` is null until every doctor has the lists of their arm.
experiments = Table(
    "experiments",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("model", Text, nullable=False),
    Column("model_folder", Text, nullable=False),
    Column("live_model", Text, nullable=False),
    Column("share", Double, nullable=False),
    Column("is_interleaved", Boolean, nullable=False),
    Column("period", Interval, nullable=False),
    Column("salt", Uuid(as_uuid=False), nullable=False, server_default=func.gen_random_uuid()),
    Column("is_simulated", Boolean, nullable=False, server_default=false()),
    _time("started_at"),
    _time("ended_at"),
    Column("outcome", Text),
    _one_of("outcome", ("stopped", "promoted")),
    Index("running_experiment", text("(true)"), unique=True, postgresql_where=text("outcome IS NULL")),
)

runs = Table(
    "runs",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("job", Text, nullable=False),
    Column("started_at", DateTime(timezone=True), nullable=False, server_default=func.now()),
    _time("finished_at"),
    Column("outcome", Text, nullable=False, server_default="running"),
    _failure("message", anything_if="job = 'import' AND outcome = 'failed'"),
    Column("details", JSONB, nullable=False, server_default="{}"),
    Index("runs_by_job", "job", "started_at"),
)

releases = Table(
    "releases",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("outcome", Text, nullable=False, comment="trained, forced, refused, rollback or promoted"),
    Column("message", Text, comment="why the gate refused the candidate, or would have"),
    Column("model", Text, nullable=False),
    Column("model_folder", Text, nullable=False, comment="under MEDNET_HOME/models"),
    Column("horizon_days", Double, nullable=False),
    Column("data_until", DateTime(timezone=True), nullable=False, comment="the snapshot's now"),
    Column("started_at", DateTime(timezone=True), nullable=False, server_default=func.now()),
    Column("published_at", DateTime(timezone=True), comment="null until every list is written"),
    Column("details", JSONB, nullable=False, server_default="{}"),
    Column("observed", JSONB, comment="what doctors did with the lists, once the horizon has passed"),
)

# What ranks now: the live release, and the folder of the challenger if there is one.
LINEUP_SQL = """(SELECT max(id) FROM mednet.releases WHERE published_at IS NOT NULL),
    (SELECT model_folder FROM mednet.experiments WHERE outcome IS NULL)"""

# Triggers note here what the site changed, until a sync has carried it to the graph. A subject is doctor,
# question, publication, topic, activity (key: the doctor, other: the question), impression (the doctor),
# synonym, or answer, route or vacancy (each: the question; the last when a route ends unanswered).
# No key means "all".
changes = Table(
    "changes",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("subject", Text, nullable=False),
    _logged_key(),
    Column("other", Text),
    Column("logged_at", DateTime(timezone=True), nullable=False, server_default=func.now()),
    _xid(),
    Index("changes_by_xid", "xid"),
)

# The changes that are in the graph, by their sync's `position`. They stay a while after lists reflect them.
update_queue = Table(
    "update_queue",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("subject", Text, nullable=False),
    _logged_key(),
    Column("other", Text),
    Column("position", BigInteger, nullable=False),
    Column("queued_at", DateTime(timezone=True), nullable=False, server_default=func.now()),
    Column("logged_at", DateTime(timezone=True), nullable=False, server_default=func.now()),
    _xid(),
    Index("update_queue_by_position", "position"),
)

# One row. `position` counts the syncs that changed something. The graph and the working snapshot repeat
# `lineage` and their own position, which shows when one of them has been lost, replaced or restored.
# The queue is whole after `patchable_from`, and the lists reflect it up to `reflected`.
sync_state = Table(
    "sync_state",
    metadata,
    Column("lineage", Uuid(as_uuid=False), primary_key=True, server_default=func.gen_random_uuid()),
    Column("position", BigInteger, nullable=False, server_default="0"),
    Column("patchable_from", BigInteger, nullable=False, server_default="0"),
    _time("synced_at"),
    Column("reflected", BigInteger, nullable=False, server_default="0"),
    Column("secret", Uuid(as_uuid=False), nullable=False, server_default=func.gen_random_uuid()),
)

# The cohort of an anonymous question's author, once they are erased or merged. A change would name them.
former_cohorts = Table(
    "former_cohorts",
    metadata,
    Column("question_id", Text, primary_key=True),
    Column("cohort", Integer, nullable=False),
)

# `digest` is SHA-256 of the salt and the id. All rows share one salt, so that a look-up takes one hash.
erased_doctors = Table(
    "erased_doctors",
    metadata,
    Column("digest", LargeBinary, primary_key=True),
    Column("salt", LargeBinary, nullable=False),
    Column("erased_at", DateTime(timezone=True), nullable=False, server_default=func.now()),
)

# The erased doctors who may still be in the graph and the change log.
unfinished_erasures = Table(
    "unfinished_erasures",
    metadata,
    Column("digest", LargeBinary, primary_key=True),
)

# The accounts that were merged into a doctor's. `digest` and `salt` are as in `erased_doctors`, to which
# they pass if the doctor is erased. The doctor belongs to each one's `cohort` as well as to their own.
merged_doctors = Table(
    "merged_doctors",
    metadata,
    Column("digest", LargeBinary, primary_key=True),
    _personal("doctor_id", Personal(withheld=("digest", "salt", "cohort")), primary_key=True),
    Column("salt", LargeBinary, nullable=False),
    Column("cohort", Integer),
    Column("merged_at", DateTime(timezone=True), nullable=False, server_default=func.now()),
    Index("merged_doctors_by_doctor", "doctor_id"),
)

# How far each appended table of a mapping has been read, and from when it must be read once more.
# `deleted` has the digests of the rows that it last marked as deleted.
import_marks = Table(
    "import_marks",
    metadata,
    Column("source", Text, primary_key=True),
    _time("read_until", nullable=False),
    _time("reread_from"),
    Column("deleted", ARRAY(LargeBinary), nullable=False, server_default="{}"),
)

# Which source of a mapping gave a row. etl/importers/identity.py says how a row's anchor and digest are made.
# `{namesakes}` stands for the digests of the rows of a question or a paper that has the doctor's id.
row_owners = Table(
    "row_owners",
    metadata,
    _personal("anchor", Personal(only_if="digest NOT IN ({namesakes})", on_merge="delete"), primary_key=True),
    Column("digest", LargeBinary, primary_key=True),
    Column("owner", BigInteger, nullable=False),
    Index("row_owners_by_owner", "owner"),
)

# The rows that went with a doctor, question or publication that an import deleted, in case it returns.
# `parent_time` is when that began, and `owner` is as in `row_owners`.
held_rows = Table(
    "held_rows",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("table_name", Text, nullable=False),
    Column("fields", JSONB, nullable=False),
    Column("owner", BigInteger),
    _personal("doctor_id", Personal(on_erasure="delete")),
    Column("parent_table", Text, nullable=False),
    Column("parent_id", Text, nullable=False),
    _time("parent_time"),
    Column("held_at", DateTime(timezone=True), nullable=False, server_default=func.now()),
    Index("held_audiences", "parent_id", postgresql_where=text("table_name = 'questions'")),
)

# Each id of a paper that PubMed or OpenAlex has named, with the id of its row, which may be gone.
# `publication_id` is null for a PMID that PubMed has deleted. `version` says whose text the row has:
# PubMed's versions count from 1, OpenAlex is 0, and the highest among a paper's ids stands.
paper_ids = Table(
    "paper_ids",
    metadata,
    Column("id", Text, primary_key=True),
    Column("publication_id", Text),
    Column("version", Integer),
    Column("is_retracted", Boolean, nullable=False, server_default=false()),
    Index("paper_ids_by_publication", "publication_id"),
    Index("retracted_paper_ids", "publication_id", postgresql_where=text("is_retracted")),
)

# The bad rows that mappings have gone past. `waits_for` is the id that a row names and that has not come yet.
set_aside_rows = Table(
    "set_aside_rows",
    metadata,
    Column("mapping", Text, nullable=False),
    Column("source", Text, nullable=False),
    Column("table_name", Text, nullable=False),
    Column("column_name", Text),
    Column("problem", Text, nullable=False),
    Column("fields", JSONB, nullable=False),
    Column("waits_for", Text),
    _personal("doctor_id", Personal(read_as=r"btrim(doctor_id, E' \t\r\n')", on_erasure="delete")),
    Column("set_aside_at", DateTime(timezone=True), nullable=False, server_default=func.now()),
    Column("definition", Text, primary_key=True),
    Column("digest", LargeBinary, primary_key=True),
)

# What a scheduler runs, and how that went, for whoever asks about health with other settings.
# `path` is the mapping of an import.
timetable = Table(
    "timetable",
    metadata,
    Column("job", Text, primary_key=True),
    Column("cron", Text, nullable=False),
    Column("path", Text),
    Column("tried_at", DateTime(timezone=True), nullable=False, server_default=func.now()),
    _failure("failure", anything_if="job = 'import'"),
)
