from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_1samp

from mednet.gnn.data.relations import ANSWERED, VIEWED
from mednet.gnn.study.claims import NOISE, NOT_SEEN, SEEN, interval, verdict
from mednet.gnn.study.protocol import Protocol
from mednet.gnn.study.standings import standings
from mednet.gnn.study.variants import with_some_keywords
from support.models import busy_site


@pytest.mark.parametrize("shape", [(5, 1), (1, 40)])
def test_with_one_source_of_noise_the_interval_is_students(shape):
    values = np.random.default_rng(0).normal(size=shape)
    assert interval(values) == pytest.approx(tuple(ttest_1samp(values.ravel(), 0).confidence_interval()))


def test_a_model_wins_or_loses_only_beyond_the_noise_of_its_lead_over_the_best_rival():
    luck, noise = np.random.default_rng(0).random(50), np.resize([0.1, -0.1], 50)
    leads = {"poor rival": -0.5, "rival": 0, "worse": -0.02, "better": 0.02, "lucky": noise + 0.005}
    cases = pd.concat(
        pd.DataFrame({"task": "view", "model": model, "case": range(50), "ndcg": luck + lead})
        for model, lead in leads.items()
    )

    table = standings(cases, ["worse", "better", "lucky"], ["poor rival", "rival"])

    assert table[["model", "verdict", "rival"]].to_numpy().tolist() == [
        ["better", "won", "rival"],
        ["lucky", NOISE, "rival"],
        ["worse", "lost", "rival"],
    ]
    assert standings(cases, ["better"], []).empty


def test_noise_in_seeds_and_cases_is_rarely_taken_for_an_outcome():
    random = np.random.default_rng(0)
    trials = [random.normal(size=(3, 1)) * 0.1 + random.normal(size=(1, 100)) for _ in range(300)]
    assert np.mean([verdict(*interval(values), 0, np.inf) == NOISE for values in trials]) > 0.9
    assert np.mean([verdict(*interval(values + 1), 0, np.inf) == SEEN for values in trials]) > 0.9


def test_verdicts():
    assert verdict(*interval(np.zeros((3, 9))), 0, np.inf) == NOT_SEEN
    assert verdict(*interval(np.ones((1, 1))), 0, np.inf) == NOISE
    bounds = (-0.05, 0.05), (0.05, 0.2), (0.2, 0.3)
    assert [verdict(*each, -0.1, 0.1) for each in bounds] == [SEEN, NOISE, NOT_SEEN]


def test_the_pair_split_holds_out_a_pair_with_all_its_relations():
    site = busy_site()
    [split] = Protocol("pair").splits(site)

    assert len(split.held_out["view"]) / len(site.edges[VIEWED]) == pytest.approx(0.15, abs=0.01)
    for relation in (VIEWED, ANSWERED):
        assert not split.past.matrix(relation).multiply(split.truth["view"]).nnz


def test_three_percent_of_questions_get_keywords_of_their_own_or_from_their_text():
    site = busy_site(questions=400)

    def keywords(**columns):
        changed = replace(site, nodes={**site.nodes, "question": site.questions.assign(**columns)})
        found = with_some_keywords(changed)
        return found and found.questions.query("keywords != ''")

    derived = keywords()
    assert len(derived) == 12
    assert all(word in row.title for row in derived.itertuples() for word in row.keywords.split())
    assert keywords(keywords="stent")["keywords"].tolist() == ["stent"] * 12
    assert keywords(title="") is None
