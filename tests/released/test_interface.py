"""Every released command, flag, setting and Python name is still there, and does its work."""

import shlex
import shutil
from pathlib import Path

import pytest

from mednet.store.settings import load_settings
from support.homes import run_in_process
from support.planted import map_roughly
from support.releases import interface, on_the_latest_release

MODEL_FLAGS = "--config small.toml --set epochs=1 --horizon-days 30 --seed 1 --device cpu --format csv"
WITHOUT_SERVERS = f"""
    generate tables --scale 0.0005 --seed 1
    train snapshot --model rgcn --out trained {MODEL_FLAGS}
    score snapshot --from trained --out lists --device cpu
    evaluate snapshot --model rgcn --from trained --baseline text --out report --split pair --windows 1 \
        --visits 0 {MODEL_FLAGS}
"""
ON_THE_SITE = """
    up
    env --json
    migrate
    import doctors.csv --encoding cp1252 --dates day-first --timezone Europe/Paris --bad-rows bad.csv \
        --allow-deletes --full --time-format %d/%m/%Y --quoting csv --escapes none --null NA
    keywords --share 0.02 --count 1 --seed 1 --replace
    check --sync
    sync --full
    export part --specialty {specialty} --topic {topic} --since 2020-01-01 --until 2030-01-01
    export copy --tables --pseudonymise
    experiment status --json
    experiment stop
    refresh --from models/own --force
    refresh --model mymodels:TopicCount
    update
    experiment start --from models/newest --share 0.5 --interleave --hours 1
    experiment promote
    rollback 2
    releases --limit 1 --format csv
    recommend --all --k 1 --format json
    recommend {doctor} --task answer
    experts {question} --k 2 --format csv
    related {question} --k 2 --format csv
    similar {words} --k 2 --format csv
    digest {doctor} --k 2 --record --format csv
    routes withdraw {question} {doctor}
    routes add {question} {doctor}
    routes list --question {question} --doctor {doctor} --open --format csv
    keys add another --role app
    keys list --format csv
    keys revoke another
    report --by surface,day --days 36500 --format csv
    status --json
    atlas atlas.html --from snapshot --task answer --write --names --embeddings --model models/rgcn \
        --min-links 2 --rounds 1 --bandwidth 0.1 --seed 1 --encoding utf-8
    browser --save kit --port 0 --open --no-open
    erase {doctor} --yes
"""
# These are slow, or end the servers, or never end. Each is run where its own results are tested.
ELSEWHERE = {
    "demo": "docs/test_examples.py",
    "down": "jobs/pipeline/test_faults.py",
    "experiment start --model": "jobs/pipeline/test_experiments.py",
    "follow": "jobs/pipeline/test_follow.py",
    "serve --port": "support/api.py",
    "serve --host": "../jobs/demo/console.py",  # in the demo's test
    "schedule": "jobs/schedule/test_scheduler.py",
    "keywords --model": "jobs/cli/test_data.py",
    "study --out --seeds --config --set --split --windows --horizon-days --seed --device --format": (
        "gnn/test_commands.py"
    ),
}
CHANGED = {
    " models hybrid graph_encoder",
    " models hybrid candidates",
    " models hybrid cuts",
    " models hybrid width",
    " models hybrid layers",
    " python mednet.gnn.Snapshot.is_large",
    " settings MEDNET_TEXT_ENCODER",
}
CHANGELOG = (Path(__file__).parents[2] / "CHANGELOG.md").read_text(encoding="utf-8")
GROUPS = ("experiment", "keys", "routes")
OTHER_VALUES = {
    "MEDNET_FOLLOW": "false",
    "MEDNET_HOME": "/srv/site",
    "MEDNET_MODEL_CONFIG": "/srv/model.toml",
    "MEDNET_SCHEDULE_IMPORT": "/srv/site.toml",
    "MEDNET_NEO4J_URL": "bolt://127.0.0.1:1",
    "MEDNET_DEVICE": "cpu",
    "MEDNET_LOG_LEVEL": "debug",
    "MEDNET_LOG_FORMAT": "json",
    "MEDNET_TOPIC_SHARE": "0.5",
}


@pytest.fixture
def folder(stored, tmp_path, monkeypatch):
    for name in ("snapshot", "models"):
        shutil.copytree(stored / name, tmp_path / name)
    (tmp_path / "small.toml").write_text("width = 8\nlayers = 1\n")
    (tmp_path / "doctors.csv").write_bytes("id,joined_at\nné,01/02/2024\n".encode("cp1252"))
    monkeypatch.chdir(tmp_path)


def lines(script):
    return [shlex.split(line) for line in script.strip().splitlines()]


def flags_by_command(commands):
    found = set()
    for words in commands:
        name = " ".join(words[: 2 if words[0] in GROUPS else 1])
        found |= {(name, word) for word in ("--", *words) if word.startswith("--")}
    return found


def lost(then, now, path=""):
    """What has gone or changed. Names may be added, and so may parameters that have a default."""
    if isinstance(then, dict) and isinstance(now, dict):
        for name, value in then.items():
            yield from lost(value, now[name], f"{path} {name}") if name in now else [f"{path} {name}"]
    elif isinstance(then, list) and isinstance(now, list) and now[: len(then)] == then:
        yield from (f"{path} {each}" for each in now[len(then) :] if str(each).isidentifier())
    elif then != now:
        yield path


def test_no_name_has_gone_and_no_default_has_changed_unless_the_changelog_says_so(stored):
    assert set(lost(stored.json("interface.json"), interface())) <= CHANGED
    assert all(f"`{path.split()[-1].removeprefix('mednet.gnn.')}`" in CHANGELOG for path in CHANGED)


def test_a_lost_flag_a_new_default_and_a_new_required_parameter_would_be_noticed():
    then = {"sync": {"--full": False, "--k": 1}, "of": ["nodes"], "until": ["moment"]}
    now = {"sync": {"--k": 2, "--new": 0}, "of": ["nodes", "edges"], "until": ["moment", "more="]}

    assert list(lost(then, now)) == [" sync --full", " sync --k", " of edges"]


def test_every_setting_is_read(stored, monkeypatch):
    before = load_settings()
    for name in stored.json("interface.json")["settings"]:
        with monkeypatch.context() as patch:
            patch.setenv(name, OTHER_VALUES.get(name, "@hourly" if "_SCHEDULE_" in name else "321"))
            assert load_settings() != before, name


def test_the_scripts_leave_out_no_command_and_no_flag(stored):
    released = [[*name.split(), *flags] for name, flags in stored.json("interface.json")["mednet"].items()]
    scripts = [*lines(WITHOUT_SERVERS), *lines(ON_THE_SITE), *map(str.split, ELSEWHERE)]

    assert flags_by_command(released) - flags_by_command(scripts) == set()
    for words, file in ELSEWHERE.items():
        test = (Path(__file__).parents[1] / file).read_text()
        assert [word for word in words.split() if f'"{word}' not in test] == [], file


@on_the_latest_release
def test_the_commands_that_need_no_server_run(folder):
    for words in lines(WITHOUT_SERVERS):
        run_in_process(*words)

    assert all(any(Path(name).iterdir()) for name in ("tables", "trained", "lists", "report"))


@on_the_latest_release
def test_the_commands_run_on_the_stored_site(upgraded, stored, folder, monkeypatch):
    monkeypatch.setenv("MEDNET_MIN_FREE_DISK_MB", "0")
    monkeypatch.setenv("MEDNET_VIEW_LIST_SIZE", "3")
    monkeypatch.setenv("MEDNET_ANSWER_LIST_SIZE", "2")
    map_roughly(monkeypatch)
    [read] = upgraded.graph.read(
        "MATCH (d:Doctor {id: $doctor})-[:VIEWED]->()-[:ABOUT]->(t) "
        "RETURN d.specialty AS specialty, t.name AS topic LIMIT 1",
        **stored.json("example.json"),
    )
    names = {name: shlex.quote(text) for name, text in (stored.json("example.json") | read.data()).items()}

    for words in lines(ON_THE_SITE.format(**names)):
        assert run_in_process(*words).stdout, words
