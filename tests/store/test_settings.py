import random
import re
from pathlib import Path

import pytest

from mednet.store.misspellings import meant_by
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
        ("MEDNET_OIDC_ISSUER", "http://id.example.org"),
        ("MEDNET_OIDC_ISSUER", "http://localhost.example.org"),
        ("MEDNET_OIDC_ISSUER", "https://me:hunter2@id.example.org"),
        ("MEDNET_OIDC_EDITORS", '["open'),
        ("MEDNET_CONSOLE_URL", "http://console.example.org"),
        ("MEDNET_CONSOLE_URL", "https://example.org/console"),
    ],
)
def test_a_bad_setting_is_one_line_that_names_it(monkeypatch, name, value):
    monkeypatch.setenv(name, value)

    [line] = run_in_process("env", code=1).stderr.splitlines()

    assert line.startswith(f"{name} is not valid") and "hunter2" not in line


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("MEDNET_POSTGRES_URI", "MEDNET_POSTGRES_URL"),
        ("MEDNET_POSTGRESQL_URL", "MEDNET_POSTGRES_URL"),
        ("MEDNET_MDOEL", "MEDNET_MODEL"),
        ("MEDNET_LOGLEVEL", "MEDNET_LOG_LEVEL"),
        ("MEDNETHOME", "MEDNET_HOME"),
        ("MEDNET_REFRESH_SCHEDULE", "MEDNET_SCHEDULE_REFRESH"),
        ("MEDNET_HORIZON", "MEDNET_HORIZON_DAYS"),
        ("MEDNET_TRAINING_TIMEOUT_SECONDS", "MEDNET_TRAINING_TIMEOUT_MINUTES"),
        ("MEDNET_NEO4J_PASS", "MEDNET_NEO4J_PASSWORD"),
        ("MEDNET_NEO4J_USERNAME", "MEDNET_NEO4J_USER"),
    ],
)
def test_a_misspelt_setting_is_refused_with_the_right_name(monkeypatch, given, meant):
    refusal = f"{given} is not a setting; write {meant}, in the environment or .env.\n"
    Path(".env").write_text(f"{given}=hunter2")
    assert run_in_process("env", code=1).stderr == refusal

    Path(".env").unlink()
    monkeypatch.setenv(given.lower(), "hunter2")
    assert run_in_process("env", code=1).stderr == refusal


def test_any_letter_of_any_setting_that_is_dropped_doubled_or_swapped_is_noticed():
    known = {f"MEDNET_{name.upper()}" for name in Settings.model_fields}
    chance = random.Random(0)
    for name in sorted(known):
        at = chance.randrange(len("MEDNET_"), len(name) - 1)
        start, letter, following, end = name[:at], name[at], name[at + 1], name[at + 2 :]
        for middle in (following, 2 * letter + following, following + letter):
            assert start + middle + end == name or meant_by(start + middle + end, known) == name


def test_a_pod_starts_with_what_kubernetes_and_others_set(monkeypatch):
    for service in ("", "_API", "_MONITOR", "_SCHEDULER", "_POSTGRES", "_NEO4J", "_NEO4J_BROWSER"):
        monkeypatch.setenv(f"MEDNET{service}_PORT", "tcp://10.0.0.1:8000")
        for end in (
            "SERVICE_HOST",
            "SERVICE_PORT",
            "SERVICE_PORT_HTTP",
            "PORT_8000_TCP",
            "PORT_8000_TCP_ADDR",
        ):
            monkeypatch.setenv(f"MEDNET{service}_{end}", "8000")
    others = "PORT HOST URL KEY VERSION API_KEY API_URL POSTGRES_PORT POSTGRES_USER NEO4J_HOST TEST_ENCODER"
    Path(".env").write_text("MEDNET_API_PORT=81\n" + "".join(f"MEDNET_{name}=1\n" for name in others.split()))

    settings = load_settings()

    assert (settings.api_port, settings.monitor_port) == (81, 9464)


@pytest.mark.parametrize("line", ["MEDNET_SEED: 3", "MEDNET_SEED 3", "MEDNET_SEED='3"])
def test_a_line_of_dotenv_that_cannot_be_read_is_refused(line):
    Path(".env").write_text(f"OTHER=1\n{line}\n")

    assert run_in_process("env", code=1).stderr.startswith("MEDNET_SEED in .env cannot be read")


def test_sign_on_is_set_up_whole_or_not_at_all():
    lines = {
        "MEDNET_OIDC_ISSUER": "https://id.example.org/realms/a/.well-known/openid-configuration",
        "MEDNET_OIDC_CLIENT_ID": "console",
        "MEDNET_OIDC_CLIENT_SECRET": "hunter2",
        "MEDNET_OIDC_EDITORS": "desk, tumour board",
        "MEDNET_CONSOLE_URL": "http://[::1]:8000/",
    }
    for missing in lines:
        Path(".env").write_text("".join(f"{name}={lines[name]}\n" for name in lines if name != missing))
        [line] = run_in_process("env", code=1).stderr.splitlines()
        assert line.startswith("Single sign-on is half set up") and missing in line

    Path(".env").write_text("".join(f"{name}={value}\n" for name, value in lines.items()))
    settings = load_settings()

    assert (settings.oidc_issuer, settings.console_url) == (
        "https://id.example.org/realms/a",
        "http://[::1]:8000",
    )
    assert settings.oidc_editors == ("desk", "tumour board") and "hunter2" not in repr(settings)


def test_a_dotenv_in_utf16_is_one_line():
    Path(".env").write_text("MEDNET_SEED=1", encoding="utf-16")

    assert run_in_process("env", code=1).stderr == ".env is not UTF-8 text; save it as UTF-8.\n"


def test_the_manual_lists_exactly_the_settings():
    fields = Settings.model_fields.items()
    declared = {field.validation_alias or f"MEDNET_{name.upper()}" for name, field in fields}

    assert set(re.findall(r"`(MEDNET_\w+)`", (DOCS / "settings.md").read_text())) == declared


def test_a_follower_does_not_override_a_sync_or_update_that_is_off_unless_it_is_asked_for():
    assert Settings().keeps_follower and not Settings(follow=False).keeps_follower
    for off in ({"schedule_sync": "off"}, {"schedule_update": "OFF"}):
        assert not Settings(**off).keeps_follower and Settings(**off, follow=True).keeps_follower
