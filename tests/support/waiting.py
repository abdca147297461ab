import time


def wait_for(condition, seconds=120):
    """The first true value of `condition()`. The limit is generous, since it only ends a failing test."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return value
