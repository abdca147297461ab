"""Runs first in each Python that a test starts, since full collections slow the import of torch."""

import gc

gc.set_threshold(50_000, 50, 100)
