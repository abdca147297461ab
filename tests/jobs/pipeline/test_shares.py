"""Two real processes, which have torchrun's variables and no home in common."""

import json
import subprocess

import pandas as pd
from torch.distributed import run

from mednet.etl.publish import read_lists
from mednet.serving.feeds import all_doctor_ids
from mednet.store.pending import samples_folder
from mednet.store.releases import all_releases, live_release
from support.homes import fork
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
    launch = "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"
    script = "--start-method=fork", "--run-path", folder / "elsewhere.py"  # neither loads torch again
    out, err = folder / "out", folder / "err"
    process = fork(run.main, *launch, *script, *words, output=out, errors=err, ELSEWHERE=json.dumps(settings))
    process.join(600)
    process.terminate()
    return subprocess.CompletedProcess(words, process.exitcode, out.read_text(), err.read_text())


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
