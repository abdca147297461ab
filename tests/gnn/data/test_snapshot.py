import json
import time

import numpy as np
import pandas as pd
import pytest

from mednet.gnn import GnnError, Snapshot, load_snapshot
from mednet.gnn.data.relations import ASKED, DAY, VIEWED
from mednet.gnn.data.storage import read_snapshot, write_snapshot
from support.snapshots import assert_same_snapshot
from support.tiny import tiny_site


@pytest.fixture
def folder(tmp_path):
    write_snapshot(tiny_site(), tmp_path / "snapshot")
    return tmp_path / "snapshot"


def small_site(first_at):
    nodes = {
        "doctor": pd.DataFrame(index=["007", "NA"]),
        "question": pd.DataFrame({"created_at": [10.0, 30.0]}, ["old", "new"]),
    }
    views = pd.DataFrame({"source": [0, 1], "target": [0, 0], "first_at": first_at, "count": 5})
    asked = pd.DataFrame({"source": [0], "target": [1], "first_at": [30.0]})
    return Snapshot.of(nodes, {VIEWED: views, ASKED: asked})


def test_a_snapshot_comes_back_from_disk_as_it_was(folder):
    assert_same_snapshot(read_snapshot(folder), tiny_site())


def test_a_snapshot_loads_as_hetero_data(folder):
    data, views = load_snapshot(folder), tiny_site().edges[VIEWED]

    assert data.validate(raise_on_error=False)
    assert data["doctor"].id == list(tiny_site().doctors.index)
    assert (
        data["doctor", "viewed", "question"].edge_index.T.tolist()
        == views[["source", "target"]].values.tolist()
    )


def test_a_damaged_file_is_refused_by_name(folder):
    (folder / "doctor.parquet").write_bytes(b"cut off")

    with pytest.raises(GnnError, match=r"doctor\.parquet is missing or damaged"):
        read_snapshot(folder)


def test_a_newer_format_is_refused(folder):
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(manifest | {"version": 99}))

    with pytest.raises(GnnError, match=r"format 99.*upgrade"):
        read_snapshot(folder)


def test_writing_spares_the_users_own_files(folder, tmp_path):
    (folder / "notes.txt").write_text("mine")

    write_snapshot(tiny_site(), folder)

    assert (folder / "notes.txt").read_text() == "mine"
    with pytest.raises(GnnError, match="is not a snapshot"):
        write_snapshot(tiny_site(), tmp_path)


def test_now_is_the_newest_event_that_is_not_in_the_future():
    site = small_site([20.0, time.time() + DAY])

    assert site.now == 20
    assert len(site.evidence(VIEWED)) == 1
    assert site.evidence(ASKED).empty


def test_a_cut_forgets_later_questions_events_and_counts():
    past = small_site([12.0, 40.0]).until(20)

    assert list(past.questions.index) == ["old"]
    assert past.edges[VIEWED][["source", "count", "last_at"]].values.tolist() == [[0, 1, 12]]


def test_selecting_doctors_keeps_their_edges_between_the_same_ids():
    def pairs(site):
        edges = site.edges[VIEWED]
        return set(
            zip(site.doctors.index[edges["source"]], site.questions.index[edges["target"]], strict=True)
        )

    site = tiny_site()
    keep = np.random.default_rng(0).random(len(site.doctors)) < 0.5

    assert pairs(site.select(doctor=keep)) == {p for p in pairs(site) if p[0] in site.doctors.index[keep]}
