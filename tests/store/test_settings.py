import re
from pathlib import Path

import pytest

from mednet.store.settings import Settings, load_settings
from support.homes import run_in_process

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "saved",
    [
        b"MEDNET_HORIZON_DAYS=3\nMEDNET_NEO4J_PASSWORD=pa$$#w\xc3\xb6rd\n",
        b"\xef\xbb\xbfMEDNET_HORIZON_DAYS=\"3\"\r\nMEDNET_NEO4J_PASSWORD='pa$$#w\xc3\xb6rd'\r\n",
        b"# ours\nexport MEDNET_HORIZON_DAYS = 3  # days\nOTHER=1\nMEDNET_POSTGRES_URL=\n"
        b'MEDNET_NEO4J_PASSWORD="pa$$#w\xc3\xb6rd"',
    ],
)
def test_a_dotenv_as_people_save_it(saved):
    Path(".env").write_bytes(saved)

    settings = load_settings()

    assert (settings.horizon_days, settings.postgres_url) == (3, None)
    assert settings.neo4j_password.get_secret_value() == "pa$$#wörd"


def test_the_environment_wins_over_dotenv_and_only_our_prefix_counts(monkeypatch):
    Path(".env").write_text("MEDNET_SEED=1\nMEDNET_MODEL_CONFIG=model.toml\nMODEL=theirs\nDEVICE=tpu\n")
    monkeypatch.setenv("MEDNET_SEED", "2")
    monkeypatch.delenv("MEDNET_HOME")

    settings = load_settings()

    assert (settings.seed, settings.model, settings.device) == (2, "hybrid", "auto")
    assert (settings.model_config_file, settings.home) == (Path.cwd() / "model.toml", Path.home() / ".mednet")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("MEDNET_HORIZON_DAYS", "soon"),
        ("MEDNET_HORIZON_DAYS", "nan"),
        ("MEDNET_DEVICE", "tpu"),
        ("MEDNET_SCHEDULE_REFRESH", "0 25 * * *"),
        ("MEDNET_SCHEDULE_CHECK", "0 0 31 2 *"),
        ("MEDNET_NEO4J_URL", "bolt://127.0.0.1:seven"),
        ("MEDNET_NEO4J_URL", "bolt://neo4j:hunter2@127.0.0.1:7687"),
        ("MEDNET_NEO4J_JAVA_OPTIONS", "-Dname='open"),
    ],
)
def test_a_bad_setting_is_one_line_that_names_it(monkeypatch, name, value):
    monkeypatch.setenv(name, value)

    [line] = run_in_process("env", code=1).stderr.splitlines()

    assert line.startswith(f"{name} is not valid") and "hunter2" not in line


def test_a_dotenv_in_utf16_is_one_line():
    Path(".env").write_text("MEDNET_SEED=1", encoding="utf-16")

    assert run_in_process("env", code=1).stderr == ".env is not UTF-8 text; save it as UTF-8.\n"


def test_the_manual_lists_exactly_the_settings():
    fields = Settings.model_fields.items()
    declared = {field.validation_alias or f"MEDNET_{name.upper()}" for name, field in fields}

    assert set(re.findall(r"^\| `(MEDNET_\w+)`", (DOCS / "settings.md").read_text(), re.M)) == declared


def test_a_follower_does_not_override_a_sync_or_update_that_is_off_unless_it_is_asked_for():
    assert Settings().keeps_follower and not Settings(follow=False).keeps_follower
    for off in ({"schedule_sync": "off"}, {"schedule_update": "OFF"}):
        assert not Settings(**off).keeps_follower and Settings(**off, follow=True).keeps_follower
