"""The time limit on training."""

import faulthandler
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ...store.errors import SiteError

GRACE_SECONDS = 300
STDERR = 2


@contextmanager
def training_deadline(minutes: float) -> Iterator[None]:
    """Fail once the time is up. Native code that hangs never sees that, so then the process is ended."""
    if threading.current_thread() is not threading.main_thread():  # only that one gets signals
        yield
        return

    def expire(*_: object) -> None:
        raise SiteError(
            f"Training took more than {minutes:g} minutes and was ended; the lists stay as they were. "
            "Raise MEDNET_TRAINING_TIMEOUT_MINUTES, or train on a GPU."
        )

    previous = signal.signal(signal.SIGALRM, expire)
    faulthandler.dump_traceback_later(minutes * 60 + GRACE_SECONDS, exit=True, file=STDERR)
    try:
        signal.setitimer(signal.ITIMER_REAL, minutes * 60)
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        faulthandler.cancel_dump_traceback_later()
        signal.signal(signal.SIGALRM, previous)
