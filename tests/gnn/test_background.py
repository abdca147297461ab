import itertools
import threading
from concurrent.futures import CancelledError

import pytest

from mednet.gnn.background import Background


def test_results_come_in_order_and_work_runs_only_a_little_ahead():
    taken = []

    def items():
        for item in range(20):
            assert item <= len(taken) + 2
            yield item

    with Background(threads=2) as background:
        for result in background.map(lambda item: -item, items()):
            taken.append(result)

    assert taken == [-item for item in range(20)]


def test_an_error_reaches_whoever_waits_for_the_result():
    with Background() as background, pytest.raises(ZeroDivisionError):
        background.start(divmod, 1, 0)()


def test_a_failure_of_the_job_stops_its_work():
    begun = threading.Event()

    def endless(progress):
        for _ in progress(itertools.count(), "Counting"):
            begun.set()

    with pytest.raises(KeyError), Background() as background:
        result = background.start(endless, background.progress)
        begun.wait()
        raise KeyError

    with pytest.raises(CancelledError):
        result()
