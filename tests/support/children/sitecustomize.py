"""Runs first in each Python that a test starts, since full collections slow the import of torch."""

import atexit
import gc
import sys

gc.set_threshold(200_000, 50, 100)


@atexit.register
def skip_the_last_collections():
    if "triton" not in sys.modules:  # which would report what is frozen as leaked
        gc.freeze()
