from dataclasses import replace

import numpy as np
import pytest

from mednet.gnn import GnnError
from mednet.gnn.data.eligibility import is_open
from mednet.gnn.data.relations import ANSWERED, DAY, VIEWED
from mednet.gnn.data.splits import pair_splits, time_splits
from support.tiny import START, tiny_site


def test_windows_follow_each_other_up_to_now_and_hold_each_event_once():
    site = tiny_site()

    splits = time_splits(site, horizon_days=5, windows=3)

    assert [split.past.now for split in splits] == [site.now - days * DAY for days in (15, 10, 5)]
    later = sum(split.truth["view"].nnz for split in splits)
    assert later == len(site.edges[VIEWED]) - len(splits[0].past.edges[VIEWED]) > 0


def test_a_horizon_longer_than_the_history_shrinks_the_window():
    [split] = time_splits(tiny_site(), horizon_days=365)

    assert 20 * DAY < split.seconds <= 25 * DAY


def test_a_site_with_too_few_views_says_so():
    with pytest.raises(GnnError, match="too young"):
        time_splits(tiny_site().until(START + DAY), horizon_days=7)


def test_a_split_by_pair_keeps_all_of_a_pairs_relations_on_one_side():
    site = tiny_site()

    validation, test = pair_splits(site, seed=1)

    shares = np.array(
        [len(validation.past.edges[VIEWED]), validation.truth["view"].nnz, test.truth["view"].nnz]
    )
    assert shares / len(site.edges[VIEWED]) == pytest.approx([0.7, 0.15, 0.15], abs=0.01)
    assert test.past.matrix(ANSWERED).multiply(test.truth["view"]).sum() == 0


def test_closing_a_question_changes_no_label_and_removing_it_does():
    site = tiny_site()

    def splits(status):
        edited = replace(site, nodes={**site.nodes, "question": site.questions.assign(status=status)})
        [split] = time_splits(edited, horizon_days=7)
        return split, split.with_upcoming_questions(), *pair_splits(edited)

    for published, closed, removed in zip(*map(splits, ["published", "closed", "removed"]), strict=True):
        assert (published.truth["answer"] != closed.truth["answer"]).nnz == 0
        assert closed.truth["answer"].nnz > removed.truth["answer"].nnz == 0
    assert is_open(splits("closed")[0].past, "answer").all()  # so a model takes them as candidates
