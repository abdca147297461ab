import itertools
import threading
from concurrent.futures import CancelledError

import pytest

from mednet.gnn.background import Background


def test_only_work_that_is_thread_safe_leaves_the_callers_thread():
    with Background() as background:
        assert background.start(threading.get_ident)() != threading.get_ident()
        assert background.start(threading.get_ident, is_thread_safe=False)() == threading.get_ident()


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
