import numpy as np
import pandas as pd
import pytest

from mednet.gnn.data.snapshot import Snapshot
from mednet.gnn.ranking.related import Relatedness
from mednet.gnn.state.state import state_of

LINKED = '<p><strong>{}</strong> <a href="https://example.org/1" rel="nofollow noreferrer">{}</a></p>'


@pytest.mark.parametrize("with_meaning", [False, True])
def test_markup_relates_no_questions_and_meaning_relates_other_words(encoder, with_meaning):
    questions = {
        "title": ["Pityriasis rosea", "Olecranon bursitis", "Heart attack", "Myocardial infarction"],
        "body": [LINKED.format("Herald", "patch"), LINKED.format("Swollen", "elbow"), "", ""],
    }
    site = Snapshot.of({"question": pd.DataFrame(questions, index=["rash", "elbow", "lay", "learned"])}, {})

    [(_, found)] = Relatedness(state_of(site), encoder if with_meaning else None).lists(np.arange(4), 3)

    pairs = set(zip(found["question_id"], found["related_id"], strict=True))
    assert ("rash", "elbow") not in pairs and (("lay", "learned") in pairs) == with_meaning, found
