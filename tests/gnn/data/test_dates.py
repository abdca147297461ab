import time

import numpy as np
import pandas as pd

from mednet.gnn import Snapshot
from mednet.gnn.data.relations import ASKED, CITES, DAY, HOUR, VIEWED
from mednet.gnn.data.storage import read_snapshot, write_snapshot


def test_a_question_of_the_future_counts_from_its_first_activity_and_skew_is_left_alone(tmp_path, caplog):
    clock = time.time()
    typo, first = clock + 3650 * DAY, clock - 90 * DAY
    dates = {"read": typo, "unread": typo, "skewed": clock + HOUR}
    nodes = {
        "doctor": pd.DataFrame(index=["ann", "bob"]),
        "question": pd.DataFrame({"created_at": dates}),
        "publication": pd.DataFrame(index=["paper"]),
    }
    edges = {
        VIEWED: pd.DataFrame({"source": [0, 1], "target": 0, "first_at": [clock - DAY, first]}),
        **dict.fromkeys([ASKED, CITES], pd.DataFrame({"source": [0], "target": 0, "first_at": typo})),
    }
    write_snapshot(Snapshot.of(nodes, edges), tmp_path)

    snapshot = read_snapshot(tmp_path)

    assert snapshot.questions["created_at"].to_dict() == dates | {"read": first, "unread": -np.inf}
    assert [snapshot.until(first).matrix(relation).nnz for relation in (ASKED, CITES)] == [1, 1]
    assert "'read', 'unread';" in caplog.text
