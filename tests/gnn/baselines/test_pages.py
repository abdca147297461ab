import numpy as np
import pandas as pd

from mednet.gnn import Snapshot
from mednet.gnn.data.relations import DAY, HOUR, VIEWED
from mednet.gnn.models.base import Context
from support.models import busy_site, fitted, scores
from support.tiny import START

SITE = busy_site()


def site_of(asked, doctors, questions, times):
    nodes = {
        "doctor": pd.DataFrame(index=range(max(doctors) + 1)),
        "question": pd.DataFrame({"created_at": asked}),
    }
    return Snapshot.of(
        nodes, {VIEWED: pd.DataFrame({"source": doctors, "target": questions, "first_at": times})}
    )


def test_both_pages_tell_seconds_apart_and_years_and_put_undated_questions_last():
    asked = np.array([2, 1, -1, -2, -400 * DAY, -401 * DAY, -np.inf, -500 * DAY]) + START
    site = site_of(asked, [0], [7], [START])

    for name, settings in ("newest", {}), ("trending", {"half_life_hours": 1}):
        found = scores(fitted(name, site, **settings), site).loc["view"].to_numpy()[0]
        assert np.isfinite(found).all() and (np.diff(found[:7]) < 0).all()


def test_trending_is_the_logarithm_of_a_fading_count():
    views = SITE.edges[VIEWED]
    counts = np.exp2((SITE.questions["created_at"].to_numpy() - SITE.now) / (6 * HOUR))
    np.add.at(counts, views["target"], np.exp2((views["first_at"] - SITE.now) / (6 * HOUR)))

    found = scores(fitted("trending", SITE, half_life_hours=6), SITE).loc["view"]

    np.testing.assert_allclose(found, np.tile(np.log2(counts), (80, 1)), atol=1e-4)


def test_trending_chooses_a_long_half_life_for_the_horizon_and_a_short_one_for_the_visit():
    """Question 0 is read steadily. Each of the others is read for three hours, and then never."""
    random, asked = np.random.default_rng(0), START + np.arange(120) * 6 * HOUR
    questions = np.repeat(np.arange(120), [300] + [12] * 119)
    times = asked[questions] + random.random(len(questions)) * np.where(questions, 3 * HOUR, 30 * DAY)
    site = site_of(asked, np.arange(len(questions)), questions, times)

    chosen = fitted("trending", site, half_life_hours=[1, 500]).learned["chosen"]

    assert (chosen["view"], chosen["visit"]) == ({"half_life_hours": 500}, {"half_life_hours": 1})


def test_pages_give_their_reasons_and_the_most_active_doctors_as_experts():
    some, reads = np.arange(3), SITE.matrix(VIEWED, 30 * DAY).sum(1)
    for name, reason in ("newest", "new"), ("trending", "trending"):
        scorer = fitted(name, SITE, **{"half_life_hours": 4} if name == "trending" else {}).bind(
            SITE, Context()
        )

        assert (scorer.for_visit().explain("view", some, some[:, None]).codes == reason).all()
        assert (scorer.score_experts("answer", some, np.arange(80)).argmax(1) == reads.argmax()).all()
