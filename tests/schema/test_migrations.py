import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from sqlalchemy import text

from mednet.etl.errors import EtlError
from mednet.etl.importers import import_path
from mednet.schema.errors import SchemaError
from mednet.schema.migrate import MIGRATIONS, migrate_postgres
from mednet.schema.tables import SCHEMA, SITE_TABLES, doctors, metadata, parent_of
from support.rows import sql

CONSTRAINTS = """
    SELECT conrelid::regclass::text, pg_get_constraintdef(oid) FROM pg_constraint
    WHERE connamespace = 'mednet'::regnamespace AND conrelid::regclass::text NOT LIKE '%alembic%'"""


def go_back_to(site, revision):
    sql(site, "DROP SCHEMA mednet CASCADE; CREATE SCHEMA mednet")
    with site.engine.begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS))
        command.upgrade(config, revision)


def test_migrations_produce_the_declared_tables(site):
    options = {
        "include_schemas": True,
        "include_name": lambda name, kind, _: kind != "schema" or name == SCHEMA,
        "version_table_schema": SCHEMA,
        "compare_server_default": True,
    }
    with site.engine.connect() as connection:
        connection.execute(text("SET LOCAL search_path = public"))
        connection.dialect.default_schema_name = "public"
        assert compare_metadata(MigrationContext.configure(connection, opts=options), metadata) == []


def test_migrations_produce_the_declared_constraints(site):
    migrated = set(sql(site, CONSTRAINTS))
    sql(site, "DROP SCHEMA mednet CASCADE; CREATE SCHEMA mednet")
    metadata.create_all(site.engine)
    assert migrated == set(sql(site, CONSTRAINTS))
    assert any(definition.startswith("CHECK") for _, definition in migrated)


def test_migrating_again_keeps_the_rows(site):
    sql(site, "INSERT INTO mednet.doctors (id) VALUES ('ann')")
    site.migrate()
    assert sql(site, "SELECT id FROM mednet.doctors") == [("ann",)]


def test_stores_from_a_later_release_are_refused(site):
    sql(site, "UPDATE mednet.alembic_version SET version_num = '9999'")
    site.graph.write("CREATE (:MednetState {format: 99})")
    with pytest.raises(SchemaError, match="upgrade mednet-graph"):
        migrate_postgres(site.engine, site.graph.read)
    with pytest.raises(EtlError, match="upgrade mednet-graph"):
        site.graph.migrate()
    sql(site, "DROP SCHEMA mednet CASCADE")  # so that the next test does not inherit the version


def test_every_table_of_the_site_is_logged_and_keeps_erased_doctors_out(site):
    def tables_with(trigger):
        query = "SELECT relname FROM pg_trigger JOIN pg_class ON pg_class.oid = tgrelid WHERE tgname = :name"
        return {name for (name,) in sql(site, query, name=trigger)}

    naming_doctors = {t.name for t in SITE_TABLES if doctors in map(parent_of, t.columns)}

    assert tables_with("log_inserts") == {"routes", *(table.name for table in SITE_TABLES)}
    assert tables_with("drop_erased") == {"doctors", *naming_doctors}
    modes = "SELECT DISTINCT split_part(tgname, '_', 1), tgenabled FROM pg_trigger WHERE NOT tgisinternal"
    assert set(sql(site, modes)) == {
        ("log", "A"),
        ("follow", "A"),
        ("keep", "A"),
        ("notify", "A"),
        ("require", "O"),
        ("drop", "D"),
    }


def test_a_site_that_erased_someone_under_the_first_schema_keeps_them_out_in_the_replica_role(site):
    load = "SET LOCAL session_replication_role = replica; INSERT INTO mednet.doctors (id) VALUES ('bob')"
    go_back_to(site, "0001")
    sql(site, "INSERT INTO mednet.erased_doctors VALUES (sha256('saltbob'), 'salt')")
    sql(site, "ALTER TABLE mednet.doctors ENABLE TRIGGER drop_erased")
    sql(site, load)

    migrate_postgres(site.engine, site.graph.read)

    assert sql(site, "SELECT id FROM mednet.doctors") == []
    sql(site, load)
    assert sql(site, "SELECT id FROM mednet.doctors") == []


def test_after_the_upgrade_a_mirror_deletes_the_rows_that_it_gives_and_no_others(site, tmp_path):
    def mirror(*ids):
        (tmp_path / "members.csv").write_text("\n".join(["id", *ids]))
        import_path(site.engine, tmp_path / "site.toml")
        return {id for (id,) in sql(site, "SELECT id FROM mednet.doctors")}

    (tmp_path / "site.toml").write_text('tables.doctors = { file = "members.csv", mode = "mirror" }')
    go_back_to(site, "0006")
    sql(site, "INSERT INTO mednet.doctors (id) VALUES ('ann'), ('bob'), ('from the app')")
    sql(site, "INSERT INTO mednet.unowned_rows VALUES ('doctors', '')")
    sql(site, "INSERT INTO mednet.import_marks VALUES ('activity 1', now())")

    site.migrate()

    assert mirror("ann", "bob") == {"ann", "bob", "from the app"}
    assert mirror("ann") == {"ann", "from the app"}
    assert sql(site, "SELECT reread_from < '1970-01-01' FROM mednet.import_marks") == [(True,)]


def test_after_the_upgrade_a_mute_that_was_stored_as_sent_holds_for_the_topic_from_a_file(site):
    go_back_to(site, "0006")
    sql(site, "INSERT INTO mednet.doctors (id) VALUES ('ann')")
    sql(site, "INSERT INTO mednet.doctor_topics VALUES ('ann', :topic, 'mute')", topic="Me\u0301nie\u0300re ")

    site.migrate()

    assert ("Ménière", "mute") in sql(site, "SELECT topic, stance FROM mednet.doctor_topics")


def test_no_other_role_can_use_a_trigger_that_has_the_owners_rights_also_after_a_restore(site):
    usable = """SELECT proname FROM pg_proc JOIN pg_trigger ON tgfoid = pg_proc.oid
                WHERE prosecdef AND has_function_privilege('public', pg_proc.oid, 'EXECUTE')"""
    assert sql(site, usable) == []
    sql(site, "GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA mednet TO PUBLIC")  # as --no-privileges leaves it
    assert ("log_waiting_answers",) in sql(site, usable)
    site.migrate()
    assert sql(site, usable) == []
