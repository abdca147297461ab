"""Every example for apps that use HTTP, and for editors, as it is written."""

import os
import shlex
import subprocess
from pathlib import Path

from mednet.store.servers.programs import postgres_bin
from support.homes import run_in_process as mednet
from support.manual import blocks
from support.programs import program
from support.rows import sql

DOCS = Path(__file__).parents[3] / "docs"


def test_the_examples_for_apps_run_in_turn(api, tmp_path):
    assert program("curl") and program("jq") and api.page("anyone", fresh=True)
    script, variables = (
        "".join(blocks(DOCS / "apps.md", "sh")),
        {"API": str(api.base_url), "no_proxy": "127.0.0.1"},
    )

    done = subprocess.run(
        ["bash", "-eo", "pipefail"],
        input=script,
        env=os.environ | variables,
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stdout + done.stderr
    for shown in (
        "[6,7,8,9,10]",
        '{"written":1}',
        '{"id":"7"}',
        '{"member":["case-12"]}\n{"anyone":[]}',
        "About anticoagulation, which you follow",
        '"Referred by Cy Okafor"',
        "dee: You are asked to answer “Allopurinol during a flare?”. Referred to you by Cy Okafor.",
        "ann: There is a new answer to “Allopurinol during a flare?”, which you asked.",
        '{"title":"Allopurinol during a flare?","reason":"saved"}',
        '{"doctor_id":"bob","first":"A new answer to a question that you saved"}',
        '{"id":"bob","reason_text":"Wrote “Vitamin K for a high INR on warfarin”"}',
    ):
        assert shown in done.stdout


def test_the_examples_for_editors_run_in_turn(api, live, doctor):
    api.call("PUT", "doctors", doctor, json={"specialty": "Cardiology"})
    api.call("PUT", "questions", "for editors", json={})
    [placement] = blocks(DOCS / "editors.md", "sql")
    psql = [
        postgres_bin() / "psql",
        "--no-psqlrc",
        "--set=ON_ERROR_STOP=1",
        "--set=question=for editors",
        live.postgres_url,
    ]
    subprocess.run(psql, input=placement, text=True, check=True)
    assert api.feed(doctor)[0] == "for editors"

    names, printed = {"$QUESTION": "for editors", "$DOCTOR": doctor}, ""
    for line in "".join(blocks(DOCS / "editors.md", "sh")).splitlines():
        printed += mednet(*(names.get(word, word) for word in shlex.split(line, comments=True)[1:])).stdout

    sql(live, "DELETE FROM mednet.placements WHERE question_id = 'for editors'")
    assert all(shown in printed for shown in ("withdrawn", "Picked by the editors", "click_through"))
