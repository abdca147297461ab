"""Two real processes, which have torchrun's variables and no home in common."""

import json
import os
import subprocess
import sys

import pandas as pd

from mednet.etl.publish import read_lists
from mednet.serving.feeds import all_doctor_ids
from mednet.store.pending import samples_folder
from mednet.store.releases import all_releases, live_release
from support.rows import sql
from support.sites import load_tiny

# The second process has another home and other list sizes, and reaches the site by its addresses.
ELSEWHERE = """
import json, os
if os.environ["RANK"] == "1":
    os.environ.update(json.loads(os.environ["ELSEWHERE"]))
from mednet.jobs.cli import main
main()
"""


def torchrun(mednet, folder, *words, **changes):
    (folder / "elsewhere.py").write_text(ELSEWHERE)
    settings = json.loads(mednet("env", "--json").stdout)
    settings |= {"MEDNET_HOME": str(folder / "empty"), "MEDNET_VIEW_LIST_SIZE": "1", **changes}
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    return subprocess.run(
        [*launcher, "--nproc-per-node=2", folder / "elsewhere.py", *words],
        env=os.environ | {"ELSEWHERE": json.dumps(settings), "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        timeout=600,
    )


def test_two_processes_publish_what_one_does_or_fail_together(site, mednet, tmp_path):
    load_tiny(site)

    done = torchrun(mednet, tmp_path, "refresh", "--model", "item-knn")

    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Release 1") == 1
    doctors, details = all_doctor_ids(site.graph), live_release(site).details
    shared = read_lists(site.graph, doctors)
    assert (details["processes"], details["written"]) == (2, 2 * len(doctors))
    assert set(pd.read_parquet(samples_folder(site) / "1.parquet")["doctor_id"]) == set(doctors)
    mednet("rollback", 1)  # with no tolerance
    pd.testing.assert_frame_equal(read_lists(site.graph, doctors), shared)

    failed = torchrun(mednet, tmp_path, "rollback", "1", MEDNET_NEO4J_DATABASE="absent")

    [(outcome, line)] = sql(site, "SELECT outcome, message FROM mednet.runs ORDER BY id DESC LIMIT 1")
    assert (failed.returncode, outcome, failed.stderr.count(line)) == (1, "failed", 1)
    assert line.startswith("Release 3 is unfinished; in process 1: Neo4j has no such database")
    assert (live_release(site).id, len(all_releases(site, published=False))) == (2, 3)
