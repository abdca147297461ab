"""Which running servers are a home's own. A copy has the same ports and passwords, so those prove nothing."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal

import psutil

from .access import Access, is_free, read_access
from .errors import ServerAway

ServerName = Literal["Postgres", "Neo4j"]

# A search takes 20 ms, too long for every connection, and a server keeps its port while it lives.
_confirmed: dict[tuple[Path, str, int], psutil.Process] = {}


def own_access(home: Path, name: ServerName) -> Access:
    """The home's ports and passwords, unless they would lead to a server that is not its own."""
    access = read_access(home)
    port = access.postgres_port if name == "Postgres" else access.bolt_port
    key = (home, server_tag(home, access, name), port)
    if (key in _confirmed and _lives(_confirmed[key])) or is_free(port):
        return access
    process = own_process(home, access, name)
    if process is None:
        raise ServerAway(
            f"No server runs from {home}; run `mednet up`. Another home or program has its {name}'s port."
        )
    ports = listening_ports(process)
    if ports is not None and port not in ports:
        raise ServerAway(
            f"Another home or program has port {port}, not the {name} of {home}; run `mednet up`."
        )
    _confirmed[key] = process
    return access


def server_tag(home: Path, access: Access, name: ServerName) -> str:
    """The inode tells a home from its copy, and stays the same when the home is moved."""
    return f"mednet-{name.lower()}-{access.id}-{home.stat().st_ino}"


def server_folder(home: Path, name: ServerName) -> Path:
    """Where its process works."""
    return home / ("postgres/data" if name == "Postgres" else "neo4j")


def own_process(home: Path, access: Access, name: ServerName) -> psutil.Process | None:
    """Found by a tag on its command line, never by a stored pid, which may be another program's by now."""
    ending = f"={server_tag(home, access, name)}"
    return next(iter(own_processes(server_folder(home, name), lambda word: word.endswith(ending))), None)


def own_processes(folder: Path, has_tag: Callable[[str], bool]) -> list[psutil.Process]:
    """A disk's snapshot has the original's inodes, and so its tags: only the device differs."""

    def is_on_another_disk(process: psutil.Process) -> bool:
        with suppress(OSError):  # root in a container may not look into another user's process
            return working_folder(process).stat().st_dev != folder.stat().st_dev
        return False

    return [process for process in find_processes(has_tag) if not is_on_another_disk(process)]


def working_folder(process: psutil.Process) -> Path:
    """A link that follows the folder when it is moved."""
    return Path(f"/proc/{process.pid}/cwd")


def listening_ports(process: psutil.Process) -> set[int] | None:
    """None if the system does not tell."""
    try:
        sockets = process.net_connections("tcp")
    except psutil.AccessDenied:
        return None
    except psutil.NoSuchProcess:
        return set()
    return {found.laddr.port for found in sockets if found.status == psutil.CONN_LISTEN}


def find_processes(matches: Callable[[str], bool]) -> list[psutil.Process]:
    found = []
    for pid in psutil.pids():
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            if any(map(matches, process.cmdline())):
                found.append(process)
    return sorted(found, key=psutil.Process.create_time)


def _lives(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
