"""A server as a process that outlives the command that started it."""

import logging
import re
import subprocess
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from signal import SIGKILL, Signals
from typing import Any

import psutil

from ..access import Access
from ..errors import SiteError
from ..ownership import (
    ServerName,
    find_processes,
    listening_ports,
    own_process,
    server_folder,
    server_tag,
    working_folder,
)
from ..settings import Settings

log = logging.getLogger(__name__)

START_SECONDS = 600  # recovery after a crash in a bulk write takes minutes
REPORT_SECONDS = 20
STOP_SECONDS = 120
# Postgres also calls it fatal when it turns a client away during recovery.
CAUSE = re.compile(r"Caused by|PANIC|FATAL(?!: +the database system is)")


class Server(ABC):
    name: ServerName
    stop_signal: Signals
    logs: str  # the pattern of those that it writes once it has read its settings
    if_damaged: str

    def __init__(self, settings: Settings, access: Access) -> None:
        self.settings, self.access = settings, access
        self.folder = settings.home / self.name.lower()
        self.tag = server_tag(settings.home, access, self.name)

    @property
    @abstractmethod
    def startup_log(self) -> Path: ...

    @property
    @abstractmethod
    def ports(self) -> set[int]: ...

    @abstractmethod
    def choose_ports(self) -> None:
        """Keep the ports of last time, unless something else has taken them."""

    @abstractmethod
    def launch(self) -> None: ...

    @abstractmethod
    def answers(self) -> bool:
        """False while waiting can help; raises once it cannot."""

    def process(self) -> psutil.Process | None:
        return own_process(self.settings.home, self.access, self.name)

    def is_misplaced(self) -> bool:
        """Whether it runs on other ports than servers.json gives, as after that file was restored."""
        ports = (process := self.process()) and listening_ports(process)
        return bool(ports) and not ports & self.ports

    def refuse_shared_files(self) -> None:
        for other in find_processes(lambda word: f"=mednet-{self.name.lower()}-" in word):
            with suppress(OSError, psutil.Error):
                if self._shares_files_with(other):
                    raise SiteError(
                        f"Another {self.name} (pid {other.pid}) uses {self.folder}; run `mednet down` "
                        "in the home that started it, or end that process, then `mednet up`."
                    )

    def wait_until_ready(self) -> None:
        started = reported = time.monotonic()
        while not (self._listens() and self.answers()):
            now = time.monotonic()
            if now - started > START_SECONDS:
                raise SiteError(f"{self.name} does not answer; see {self._log()}, then run `mednet down`.")
            if now - reported > REPORT_SECONDS:
                log.info("Still waiting for %s after %.0f s; see %s", self.name, now - started, self._log())
                reported = now
            time.sleep(0.25)

    def failure(self, cause: str | None = None) -> SiteError:
        return SiteError(
            f"{self.name} did not start ({cause or self._last_words()}); see {self._log()}. "
            f"Run `mednet down`, mend that, and run `mednet up`. If its files are damaged, {self.if_damaged}."
        )

    def stop(self) -> None:
        if (process := self.process()) and not end(process, self.stop_signal):
            end(process, SIGKILL)

    def spawn(self, command: Sequence[str | Path], **options: Any) -> None:
        with self.startup_log.open("w") as output:
            child = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                **options,
            )
        threading.Thread(target=child.wait, daemon=True).start()  # leaves no zombie while we live
        # For an instant after exec, a process has no command line to be found by.
        while child.returncode is None and self.process() is None:
            time.sleep(0.01)

    def _shares_files_with(self, other: psutil.Process) -> bool:
        return working_folder(other).samefile(server_folder(self.settings.home, self.name))

    def _listens(self) -> bool:
        """A copy that starts at the same moment may take the ports, and would accept the password."""
        if (process := self.process()) is None:
            raise self.failure()
        ports = listening_ports(process)
        return ports is None or self.ports <= ports

    def _log(self) -> Path:
        logs = [*self.folder.glob(self.logs), self.startup_log]
        return max(logs, key=lambda file: file.stat().st_mtime if file.exists() else 0)

    def _last_words(self) -> str:
        lines = self._log().read_text(errors="replace").strip().splitlines() or ["no message"]
        causes = [line for line in lines if CAUSE.search(line)]
        return (causes or lines)[-1].strip()[:300]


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
