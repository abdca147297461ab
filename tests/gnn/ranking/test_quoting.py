from dataclasses import replace

import numpy as np

from mednet.gnn.models.base import Reasons
from mednet.gnn.ranking.quoting import Quoting
from mednet.gnn.state.state import state_of
from support.tiny import tiny_site


def test_no_reason_names_a_closed_question_or_a_topic_that_only_closed_answers_bear_out():
    site = tiny_site()
    is_closed = site.questions.index.str.startswith("Oncology") | (site.questions.index == "Neurology-q0")
    questions = site.questions.assign(audience=np.where(is_closed, "board", ""))
    quoting = Quoting(state_of(replace(site, nodes={**site.nodes, "question": questions})))
    given = [  # a doctor, a reason, and whether others may read it
        ("Oncology-d1", "topic", "Oncology", False),
        ("Neurology-d1", "topic", "Neurology", True),
        ("Neurology-d1", "own code", "Neurology-q0", False),
        ("Neurology-d1", "own code", "Neurology-q2", True),
        ("Neurology-d1", "cites_you", "Neurology-q0", True),  # a paper with the same id
    ]
    doctors, codes, ids, is_kept = (np.array([column], object) for column in zip(*given, strict=True))

    found = quoting.of_experts(Reasons(codes, ids), site.doctors.index.get_indexer(doctors[0])[None])

    assert found.codes.tolist() == np.where(is_kept, codes, "predicted").tolist()
    assert found.ids.tolist() == np.where(is_kept, ids, None).tolist()
