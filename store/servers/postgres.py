"""PostgreSQL as a local process."""

import os
import pwd
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from signal import SIGINT, SIGKILL
from typing import Any

import psycopg

from ..access import HOST, free_port
from ..errors import SiteError
from ..ownership import own_processes
from . import programs
from .process import Server, end

OPTIONS = {
    "listen_addresses": HOST,
    "unix_socket_directories": "",
    "timezone": "UTC",
    "log_timezone": "UTC",
    "shared_buffers": "512MB",
    "work_mem": "64MB",
    "maintenance_work_mem": "256MB",
    "dynamic_shared_memory_type": "mmap",  # containers give /dev/shm only 64 MB
    "random_page_cost": "1.1",
    "jit": "off",
    "wal_compression": "lz4",
    # A log for each weekday, overwritten a week later, and without the values of rows.
    "logging_collector": "on",
    "log_filename": "%a.log",
    "log_truncate_on_rotation": "on",
    "log_checkpoints": "off",
    "log_error_verbosity": "terse",
    "log_min_error_statement": "panic",
}
# Any refusal but those of a server that is starting, stopping or full.
REFUSAL = re.compile(r"(?:FATAL|PANIC): +(?! |the database system is|sorry, too many|terminating)(.+)")


class Postgres(Server):
    name = "Postgres"
    stop_signal = SIGINT  # its "fast" shutdown, which does not wait for clients
    logs = "data/log/*.log"
    if_damaged = "restore a dump into a new home, as the runbook says"

    @property
    def startup_log(self) -> Path:
        return self.folder / "startup.log"

    @property
    def ports(self) -> set[int]:
        return {self.access.postgres_port}

    def choose_ports(self) -> None:
        self.access.postgres_port = free_port(self.access.postgres_port)

    def launch(self) -> None:
        if not (self.folder / "data").exists():
            self._initialise()
        self._clear_remains()
        options = {**OPTIONS, "port": self.access.postgres_port, "cluster_name": self.tag}
        flags = [f"--{name}={value}" for name, value in options.items()]
        with self._as_owner() as (folder, owner):
            self.spawn([programs.postgres_bin() / "postgres", "-D", folder / "data", *flags], **owner)

    def answers(self) -> bool:
        try:
            psycopg.connect(self.access.postgres_url, connect_timeout=5).close()
        except psycopg.OperationalError as error:
            if "password authentication failed" in str(error):
                raise SiteError(
                    f"Postgres refuses the password in {self.settings.home}/servers.json; mend it there."
                ) from None
            if refusal := REFUSAL.search(str(error)):
                raise self.failure(refusal[1]) from None
            return False
        return True

    def _initialise(self) -> None:
        """Under another name first, so that an interrupted start leaves no half-made cluster."""
        shutil.rmtree(self.folder / "draft", ignore_errors=True)
        self.folder.mkdir(mode=0o700, exist_ok=True)
        password = self.folder / "password"
        password.write_text(self.access.postgres_password)
        password.chmod(0o644)
        with self._as_owner() as (folder, owner):
            command = [programs.postgres_bin() / "initdb", "-D", folder / "draft", "--username=mednet"]
            command += [f"--pwfile={folder / 'password'}", "--auth=scram-sha-256", "--encoding=UTF8"]
            command += ["--locale=C", "--locale-provider=builtin", "--builtin-locale=C.UTF-8"]
            initdb = subprocess.run(command, capture_output=True, text=True, **owner)
        password.unlink()
        if initdb.returncode:
            cause = initdb.stderr.strip().partition("\n")[0]
            raise SiteError(f"Postgres could not be set up ({cause}); mend that, or set another MEDNET_HOME.")
        (self.folder / "draft").rename(self.folder / "data")

    def _clear_remains(self) -> None:
        """A killed server leaves workers that hold its memory, and a pid that may be another's by now."""
        for worker in own_processes(self.folder / "data", lambda word: f"{self.tag}:" in word):
            end(worker, SIGKILL)
        (self.folder / "data/postmaster.pid").unlink(missing_ok=True)

    @contextmanager
    def _as_owner(self) -> Iterator[tuple[Path, dict[str, Any]]]:
        """The server's folder as its process must name it, and the options to start that process with."""
        options = {"cwd": "/", "env": {"PATH": os.defpath, "LC_ALL": "C"}}
        if os.geteuid() != 0:
            yield self.folder, options
            return
        # Postgres refuses to run as root. It gets its folder already open, so that
        # the folders above, such as /root, can stay closed to other users.
        nobody = pwd.getpwnam("nobody")
        self._hand_over(nobody.pw_uid, nobody.pw_gid)
        opened = os.open(self.folder, os.O_RDONLY)
        try:
            identity = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            yield Path(f"/proc/self/fd/{opened}"), {**options, **identity, "pass_fds": [opened]}
        finally:
            os.close(opened)

    def _hand_over(self, user: int, group: int) -> None:
        # New, or put there by root.
        if any(path.stat().st_uid != user for path in [self.folder, *self.folder.glob("data")]):
            for path in [*self.folder.rglob("*"), self.folder]:
                os.chown(path, user, group, follow_symlinks=False)
