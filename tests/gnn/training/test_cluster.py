"""Two real processes under torchrun, against one, where no database package can be imported."""

import os
import subprocess
import sys

import pandas as pd
import pytest

from mednet.gnn.data.storage import write_snapshot
from mednet.gnn.lifecycle.storage import load_model
from support.homes import run_in_process
from support.models import busy_site, scores

SETTINGS = ["width=16", "epochs=2", "answer_epochs=2", "dropout=0", "fanout=0", "batch_size=75"]
TRAIN = ["--model", "sage-two-stage", "--device", "cpu", *(f"--set={each}" for each in SETTINGS)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    write_snapshot(busy_site(), folder / "snapshot")
    run_in_process("train", folder / "snapshot", "--out", folder / "one", *TRAIN)
    for package in ("neo4j", "psycopg", "sqlalchemy", "alembic", "apscheduler", "pydantic_settings"):
        (folder / f"{package}.py").write_text("raise ImportError('not installed')")
    return folder


def torchrun(folder, *words):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    done = subprocess.run(
        [*launcher, "--nproc-per-node=2", "-m", "mednet.gnn", *map(str, words)],
        env=os.environ
        | {"PYTHONPATH": os.pathsep.join([str(folder), os.environ["PYTHONPATH"]]), "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
    return done


def test_two_processes_train_the_model_that_one_does(folder):
    done = torchrun(folder, "train", folder / "snapshot", "--out", folder / "two", *TRAIN)

    one, two = (load_model(folder / name).model for name in ("one", "two"))
    assert "2 process(es)" in done.stderr and done.stdout.count("ndcg") == 1
    pd.testing.assert_frame_equal(pd.DataFrame(two.history), pd.DataFrame(one.history), rtol=1e-3)
    pd.testing.assert_frame_equal(scores(two, busy_site()), scores(one, busy_site()), atol=5e-3)


def test_two_processes_share_the_default_models_cuts_and_batches(folder):
    settings = "cuts=4", "epochs=1", "hidden=8", "lists=200", "learning_rate=0.001"
    words = "train", folder / "snapshot", "--device", "cpu", *(f"--set={each}" for each in settings), "--out"
    run_in_process(*words, folder / "hybrid-one")

    done = torchrun(folder, *words, folder / "hybrid-two")

    one, two = (load_model(folder / name).model for name in ("hybrid-one", "hybrid-two"))
    assert "2 process(es)" in done.stderr and two.learned["visit lists"] == one.learned["visit lists"] > 0
    pd.testing.assert_frame_equal(pd.DataFrame(two.history), pd.DataFrame(one.history), rtol=1e-3)
    pd.testing.assert_frame_equal(scores(two, busy_site()), scores(one, busy_site()), atol=0.02)


def test_two_processes_share_out_the_doctors_and_write_the_same_lists(folder):
    words = "score", folder / "snapshot", "--from", folder / "one", "--device", "cpu", "--out"
    run_in_process(*words, folder / "alone")

    torchrun(folder, *words, folder / "shared")

    assert [pd.read_parquet(file)["doctor_id"].nunique() for file in (folder / "shared").iterdir()] == [
        40,
        40,
    ]
    alone, shared = (
        pd.read_parquet(folder / name).sort_values(["doctor_id", "task", "rank"], ignore_index=True)
        for name in ("alone", "shared")
    )
    pd.testing.assert_frame_equal(shared, alone, atol=1e-4)
    assert "is not empty" in run_in_process(*words, folder / "shared", code=1).stderr
