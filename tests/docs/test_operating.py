"""The examples for analysts, modellers and those on call, as written, on a site with three communities."""

import json
import re
import runpy
import shlex
import sys
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import run as benchmark
from torch.distributed import run as torchrun

from mednet.gnn.data.relations import VIEWED
from mednet.gnn.data.snapshot import ends
from mednet.gnn.lifecycle.registry import MODELS, create_model
from mednet.gnn.lifecycle.storage import load_model
from mednet.store.experiments import latest_experiment
from mednet.store.releases import live_release
from mednet.store.settings import Settings
from mednet.store.site import Site
from support.homes import empty, fork, run_in_process
from support.manual import blocks
from support.planted import SPECIALTIES, TOPICS, map_roughly, planted, planted_snapshot
from support.rows import insert, sql
from support.sites import feed

DOCS = Path(__file__).parents[2] / "docs"
START = datetime(2024, 1, 1, tzinfo=UTC)
SMALL = "--set=width=8", "--set=epochs=1", "--set=layers=1"


def commands(page, containing):
    """The words of each line of the one shell block of a page that has some text."""
    [block] = [block for block in blocks(DOCS / page, "sh") if containing in block]
    return [shlex.split(line, comments=True) for line in block.splitlines()]


def run(command, *more):
    """What a `mednet` command prints. It may end in `> FILE`."""
    program, *words = command
    assert program == "mednet"
    if ">" not in words:
        return run_in_process(*words, *more).stdout
    *words, _, file = words
    Path(file).write_text(run_in_process(*words, *more).stdout, encoding="utf-8")
    return ""


def run_forked(main, *words):
    output = Path("forked.txt").resolve()
    process = fork(main, *words, output=output)
    process.join(600)
    process.terminate()
    assert process.exitcode == 0, output.read_text()
    return output.read_text()


def fill(site):
    """Doctor d7 and question q7 are in community 7 % 3, with its specialty and its topic."""
    doctors = [{"id": f"d{n}", "name": f"Ann Reyes{n}", "specialty": SPECIALTIES[n % 3]} for n in range(120)]
    insert(site, "doctors", doctors)
    titles = [f"On {TOPICS[n % 3]}, number {n}" for n in range(60)]
    insert(site, "questions", [{"id": f"q{n}", "title": titles[n], "created_at": START} for n in range(60)])
    insert(site, "question_topics", [{"question_id": f"q{n}", "topic": TOPICS[n % 3]} for n in range(60)])
    readers, questions = ends(planted_snapshot().edges[VIEWED])
    hours = np.random.default_rng(0).integers(60 * 24, size=len(readers)).tolist()
    views = [
        {
            "doctor_id": f"d{d}",
            "question_id": f"q{q}",
            "kind": "view",
            "occurred_at": START + timedelta(hours=h),
        }
        for d, q, h in zip(readers, questions, hours, strict=True)
    ]
    insert(site, "activity", views)


@pytest.fixture(scope="module")
def live(servers_home, tmp_path_factory):
    """The site after the commands of models.md, in a working folder that has their snapshot."""
    with pytest.MonkeyPatch.context() as patch, Site(Settings(home=servers_home)) as site:
        patch.setenv("MEDNET_HOME", str(servers_home))
        patch.chdir(tmp_path_factory.mktemp("operator"))
        empty(site)
        fill(site)
        for command in commands("models.md", "mednet export"):
            run(command, *(["--visits=2"] if "evaluate" in command else []))
        yield site


def test_a_model_is_trained_judged_and_published_from_a_snapshot(live):
    assert load_model(Path("snap/model")).model.config.half_life_days == (30,)
    standing = pd.read_csv("snap/evaluation/standings.csv").set_index("task").loc["view"]
    assert (standing["rival"], standing["verdict"]) == ("newest", "won")
    assert "the best baseline" in Path("snap/evaluation/report.html").read_text(encoding="utf-8")
    assert json.loads(run_in_process("releases", "--format=json").stdout)[-1]["model"] == "text"


def test_your_own_model_is_published_and_a_rollback_returns_to_the_one_before(live, monkeypatch):
    before = live_release(live).model
    [code] = blocks(DOCS / "models.md", "python")
    Path("mymodels.py").write_text(code)
    monkeypatch.setattr(sys, "path", [*sys.path])  # loading it adds the working folder

    run(*commands("models.md", "mymodels"))

    assert [int(row["id"][1:]) % 3 for row in feed(live, "d7", k=5)] == [7 % 3] * 5
    listed, _ = map(run, commands("runbook.md", "mednet rollback"))
    assert "mymodels:TopicCount" in listed
    assert (live_release(live).model, live_release(live).outcome) == (before, "rollback")


def test_an_experiment_is_started_watched_and_promoted(live):
    _, status, _ = map(run, commands("experiments.md", "experiment start"))

    assert "newest" in status and "interleav" in status.lower()
    assert latest_experiment(live).outcome == "promoted"
    assert {row["reason"] for row in feed(live, "d7")} == {"new"}


def test_a_model_is_trained_without_the_sites_settings(live):
    [(python, flag, module, *words)] = commands("gpu.md", "python -m")
    assert (python, flag) == ("python", "-m")

    run_forked(partial(runpy.run_module, module, run_name="__main__"), *words, *SMALL)

    assert load_model(Path("trained")).name == "rgcn"


def test_several_processes_train_and_publish(live):
    def launch(command, *more):
        # Forked, so that no process loads torch again. That takes a script in place of `-m`.
        at = command.index("-m")
        Path("module.py").write_text(
            f"import runpy\nrunpy.run_module({command[at + 1]!r}, run_name='__main__')"
        )
        script = "--local-addr=127.0.0.1", "--start-method=fork", "--run-path", Path("module.py").resolve()
        assert command[0] == "torchrun"
        return run_forked(torchrun.main, *command[1:at], *script, *command[at + 2 :], *more)

    train, publish = commands("gpu.md", "torchrun")

    assert "2 process(es)" in launch(train, *SMALL)
    launch(publish, "--force")  # one epoch would not pass the gate

    assert (live_release(live).model, live_release(live).details["processes"]) == ("sage-two-stage", 2)


def test_the_analysts_copy_has_all_the_reading_and_no_id_or_name(live):
    run(*commands("analysts.md", "--pseudonymise"))

    doctors, activity = (pd.read_parquet(f"copy/{table}.parquet") for table in ("doctors", "activity"))
    assert set(doctors["specialty"]) == set(SPECIALTIES)
    assert "Reyes" not in doctors.to_csv() and "d7" not in set(doctors["id"])
    assert [(len(activity),)] == sql(live, "SELECT count(*) FROM mednet.activity")


def test_browsers_kit_has_the_queries_that_the_page_names(live):
    # Serving it, and clicking in it, are in tests/analysis/test_browser.py.
    run(*commands("analysts.md", "mednet browser"), "--save=kit")

    saved = [file.read_text(encoding="utf-8") for file in Path("kit").glob("*.cypher")]
    titles = [text.splitlines()[0].removeprefix("//").strip() for text in saved]
    page = (DOCS / "analysts.md").read_text(encoding="utf-8")
    assert "Why this recommendation?" in titles and [title for title in titles if title not in page] == []


def test_the_nearest_questions_are_on_the_same_topic(live):
    [nearest] = [block for block in blocks(DOCS / "analysts.md", "cypher") if "queryNodes" in block]
    live.graph.read("CALL db.awaitIndexes()")

    titles = [row["node.title"] for row in live.graph.read(nearest, question="q7")]

    assert {title.partition(",")[0] for title in titles} == {"On cancer"}


def test_the_atlas_finds_what_a_doctors_community_reads(live):
    [reading] = [block for block in blocks(DOCS / "analysts.md", "cypher") if "IN_COMMUNITY" in block]

    printed = run(*commands("analysts.md", "atlas.html"), "--rounds=1")

    assert "doctors in 3 clusters" in printed and Path("atlas.html").is_file()
    own, questions, share = live.graph.read(reading, doctor="d7")[0]
    assert (own, questions) == ("Oncology", "cancer") and share > 0.8


def test_an_edge_lists_header_names_its_sides(live, monkeypatch):
    map_roughly(monkeypatch)
    loans = np.transpose(planted(2, rows=40, columns=20)[0].nonzero())
    np.savetxt("loans.csv", loans, fmt="%d", delimiter=",", header="reader_id,book_id", comments="")

    run(*commands("analysts.md", "loans.csv"), "--rounds=1")

    assert "Which readers link to which books" in Path("loans.html").read_text(encoding="utf-8")


def test_a_sync_copies_a_change_and_a_full_one_undoes_an_edit_of_the_graph(live):
    sync, repair, check = commands("sync.md", "mednet sync")
    names = "MATCH (d:Doctor) WHERE d.id IN ['d1', 'd2'] RETURN d.name ORDER BY d.id"
    sql(live, "UPDATE mednet.doctors SET name = 'From the site' WHERE id = 'd1'")
    live.graph.write("MATCH (d:Doctor {id: 'd2'}) SET d.name = 'By hand'")

    run(sync)
    assert [name for (name,) in live.graph.read(names)] == ["From the site", "By hand"]
    assert "By hand" in run_in_process(*check[1:], code=1).stdout

    run(repair)
    assert [name for (name,) in live.graph.read(names)] == ["From the site", "Ann Reyes2"]


def test_an_account_is_copied_merged_and_erased(live):
    export, merge, erase = commands("erasing.md", "mednet erase")
    events = "SELECT count(*) FROM mednet.activity WHERE doctor_id = '{}'"
    [(first,)], [(second,)] = (sql(live, events.format(id)) for id in ("d17", "d18"))

    run(export)
    assert len(json.loads(Path("d17.json").read_text())["tables"]["activity"]) == first > 0

    run(merge)
    assert sql(live, events.format("d18")) == [(first + second,)]
    assert sql(live, "SELECT mednet.merged_into('d17')") == [("d18",)]

    run(erase)
    assert sql(live, "SELECT mednet.is_erased('d17'), mednet.is_erased('d18')") == [(True, True)]
    assert live.graph.read("MATCH (d:Doctor) WHERE d.id IN ['d17', 'd18'] RETURN d") == []


def test_the_manual_names_every_setting_of_every_model():
    pages = "".join((DOCS / page).read_text(encoding="utf-8") for page in ("models.md", "study.md", "gpu.md"))
    settings = {setting for name in MODELS for setting in create_model(name, {}).Config.model_fields}

    assert settings and settings - set(re.findall(r"`(\w+)", pages)) == set()


def test_the_benchmark_takes_the_pages_command_and_has_its_stages(monkeypatch):
    [(_, script, *words)] = commands("performance.md", "benchmarks/run.py")
    monkeypatch.setattr(sys, "argv", [script, *words])

    assert benchmark._options().stages == list(benchmark.STAGES)[:5]
