"""`mednet` commands as child processes, so that a crash or a leak in one job touches nothing else."""

import json
import logging
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from signal import SIGKILL

from ...store.actors import actor_variables

log = logging.getLogger(__name__)

GRACE_SECONDS = 20


class Commands:
    def __init__(self) -> None:
        self.stopped = False
        self._running: set[subprocess.Popen[str]] = set()
        self._guard = threading.Lock()

    def run(self, arguments: list[str]) -> str | None:
        """Why it failed, if it did. What it prints goes to our log, under the job's name."""
        job = arguments[0]
        with self._guard:
            if self.stopped:
                return "It was not started."
            child = _start(arguments)
            self._running.add(child)
        # A thread of its own, since the children of a killed job could keep the pipe open.
        errors: list[str] = []
        reader = threading.Thread(target=_pass_on_output, args=(job, child, errors))
        reader.start()
        child.wait()
        with self._guard:
            self._running.remove(child)
        _kill_group(child)
        reader.join()
        if child.returncode < 0:
            log.error("Ended by signal %d", -child.returncode, extra={"job": job})
            return f"It was killed by signal {-child.returncode}."
        if child.returncode:
            return errors[-1] if errors else f"It ended with status {child.returncode}; see the log."
        return None

    def stop(self) -> None:
        """Ask the running commands to stop, and kill those that do not. Either leaves every list whole."""
        with self._guard:
            self.stopped = True
            children = list(self._running)
        for child in children:
            child.terminate()
        deadline = time.monotonic() + GRACE_SECONDS
        for child in children:
            try:
                child.wait(max(0, deadline - time.monotonic()))
            except subprocess.TimeoutExpired:
                child.kill()


def _start(arguments: list[str]) -> subprocess.Popen[str]:
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "mednet.jobs", *arguments],
        env={**os.environ, **actor_variables(), "MEDNET_LOG_FORMAT": "json"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        process_group=0,
    )


def _kill_group(child: subprocess.Popen[str]) -> None:
    with suppress(ProcessLookupError):
        os.killpg(child.pid, SIGKILL)


def _pass_on_output(job: str, child: subprocess.Popen[str], errors: list[str]) -> None:
    assert child.stdout
    with child.stdout as lines:
        for line in filter(None, map(str.rstrip, lines)):
            level, message = _level_and_message(line)
            log.log(level, message, extra={"job": job})
            if level >= logging.ERROR and "\n" not in message:  # a traceback is for the log alone
                errors.append(message)


def _level_and_message(line: str) -> tuple[int, str]:
    try:
        entry = json.loads(line)
        level = logging.getLevelNamesMapping()[entry["level"].upper()]
        return level, f"{entry['message']}\n{entry.get('traceback', '')}".strip()
    except (ValueError, KeyError, TypeError):  # a result, not a log entry
        return logging.INFO, line
