"""The manual's way from a list of faculty to their first requests, with a file of ours for the download."""

import os
import subprocess
from pathlib import Path

from support.manual import blocks
from support.papers import article, pubmed
from support.rows import sql
from support.sites import load_tiny

PAGE = Path(__file__).parents[2] / "docs/experts.md"
TITLE = "Budesonide and formoterol when needed, for mild asthma."
# In place of the program, so that nothing is fetched.
CURL = 'curl() { [[ "$*" == *"&id=29768149 "* ]] && cp saved.xml faculty/pubmed.xml; }\n'


def test_faculty_get_their_first_request(site, mednet, tmp_path):
    load_tiny(site)
    mednet("refresh", "--model", "popularity", "--force")
    (tmp_path / "saved.xml").write_text(pubmed(article(29768149, TITLE)))

    done = subprocess.run(
        ["bash", "-eo", "pipefail"],
        input=CURL + "".join(blocks(PAGE, "sh")),
        env=os.environ | {"COLUMNS": "200"},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stdout + done.stderr
    assert f"Wrote “{TITLE}”" in done.stdout and "asthma-1" in done.stdout
    asked = (
        "SELECT question_id, doctor_id, reason_id FROM mednet.routes WHERE by_knowledge AND reason = 'wrote'"
    )
    assert sql(site, asked) == [("asthma-1", "okafor", "pmid:29768149")]
