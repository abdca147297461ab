"""A server as a process that outlives the command that started it."""

import subprocess
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from signal import SIGKILL, Signals
from typing import Any

import psutil

from ..access import Access
from ..errors import SiteError
from ..settings import Settings

START_SECONDS = 600  # recovery after a crash in a bulk write takes minutes
STOP_SECONDS = 120


class Server(ABC):
    """Found by a tag on its command line, never by a stored pid, which may be another program's by now."""

    name: str
    stop_signal: Signals

    def __init__(self, settings: Settings, access: Access) -> None:
        self.settings, self.access = settings, access
        self.folder = settings.home / self.name.lower()
        # The inode tells a home from its copy, and stays the same when the home is moved.
        self.tag = f"mednet-{self.name.lower()}-{access.id}-{settings.home.stat().st_ino}"

    @property
    @abstractmethod
    def log_file(self) -> Path: ...

    @abstractmethod
    def choose_ports(self) -> None:
        """Keep the ports of last time, unless something else has taken them."""

    @abstractmethod
    def launch(self) -> None: ...

    @abstractmethod
    def answers(self) -> bool: ...

    def process(self) -> psutil.Process | None:
        return next(iter(find_processes(lambda word: word.endswith(f"={self.tag}"))), None)

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not self.answers():
            if self.process() is None:
                raise SiteError(f"{self.name} did not start ({self._last_words()}); see {self.log_file}.")
            if time.monotonic() > deadline:
                raise SiteError(f"{self.name} does not answer; see {self.log_file}, then run `mednet down`.")
            time.sleep(0.25)

    def stop(self) -> None:
        if (process := self.process()) and not end(process, self.stop_signal):
            end(process, SIGKILL)

    def spawn(self, command: Sequence[str | Path], **options: Any) -> None:
        with self.log_file.open("w") as log:
            child = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True, **options
            )
        threading.Thread(target=child.wait, daemon=True).start()  # leaves no zombie while we live
        # For an instant after exec, a process has no command line to be found by.
        while child.returncode is None and self.process() is None:
            time.sleep(0.01)

    def _last_words(self) -> str:
        lines = self.log_file.read_text(errors="replace").splitlines() or ["no message"]
        causes = [line for line in lines if any(word in line for word in ("FATAL", "PANIC", "Caused by"))]
        return (causes or lines)[-1].strip()[:300]


def find_processes(matches: Callable[[str], bool]) -> list[psutil.Process]:
    found = []
    for pid in psutil.pids():
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            if any(map(matches, process.cmdline())):
                found.append(process)
    return sorted(found, key=psutil.Process.create_time)


def end(process: psutil.Process, signal: Signals) -> bool:
    """Whether the signal ended it. A zombie counts: in a container, nobody may ever collect it."""
    deadline = time.monotonic() + STOP_SECONDS
    with suppress(psutil.NoSuchProcess):
        process.send_signal(signal)
        while process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.05)
    return True
