"""`mednet` commands that outlive the one that started them, until their home's servers are stopped."""

import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from signal import SIGKILL, SIGTERM

from ..access import read_access
from ..ownership import find_processes
from .process import end


def background_log(home: Path) -> Path:
    return home / "background.log"


def start_in_background(home: Path, *words: str) -> subprocess.Popen[bytes]:
    with background_log(home).open("a") as log:
        child = subprocess.Popen(
            [sys.executable, "-P", _tag(home), "-m", "mednet.jobs", *words],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    threading.Thread(target=child.wait, daemon=True).start()  # leaves no zombie while we live
    return child


def stop_background(home: Path) -> bool:
    """Whether any ran."""
    own = []
    for process in find_processes(_tag(home).__eq__):
        with suppress(OSError):  # a disk's snapshot has the same tag, and its log is on another device
            own += [process] * (Path(f"/proc/{process.pid}/fd/1").stat().st_dev == home.stat().st_dev)
    for process in own:
        if not end(process, SIGTERM):
            end(process, SIGKILL)
    return bool(own)


def _tag(home: Path) -> str:
    """An option that Python ignores. As for a server, the inode tells a home from its copy."""
    return f"-Xmednet_background={read_access(home).id}-{home.stat().st_ino}"
