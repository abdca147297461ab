"""Neo4j Community, with Browser, as a local process."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from signal import SIGKILL, SIGTERM

import psutil
from neo4j import GraphDatabase
from neo4j.exceptions import AuthError, DatabaseError, DatabaseUnavailable, DriverError, Neo4jError

from ..access import HOST, free_port
from ..errors import SiteError
from ..ownership import working_folder
from . import programs
from .process import Server, end

JAVA_OPTIONS = [
    *(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in ("java.nio", "java.io", "sun.nio.ch")),
    "--enable-native-access=ALL-UNNAMED",
    "-Dio.netty.tryReflectionSetAccessible=true",
    "-Dlog4j2.disable.jmx=true",
    "-XX:+ExitOnOutOfMemoryError",
    "-XX:+UnlockExperimentalVMOptions",
    "-XX:+TrustFinalNonStaticFields",  # as in Neo4j's own configuration
    *(["-XX:+UseTransparentHugePages"] if sys.platform == "linux" else []),
]
OPTIONS = {
    "dbms.usage_report.enabled": "false",
    "client.allow_telemetry": "false",
    "server.directories.import": "import",  # unset, LOAD CSV reads any file
    # Transaction logs serve only crash recovery here, and are pruned at a checkpoint.
    "db.tx_log.rotation.retention_policy": "keep_none",
    "db.tx_log.rotation.size": "4m",
    "db.tx_log.preallocate": "false",
    "db.checkpoint.interval.time": "15s",
    # The server tells drivers to give up after the product of these, and sends a sign of life while it works.
    "server.bolt.connection_keep_alive": "10s",
    "server.bolt.connection_keep_alive_probes": "3",
}


class Neo4j(Server):
    name = "Neo4j"
    stop_signal = SIGTERM
    logs = "logs/debug.log"
    if_damaged = "move neo4j/data out of the home before `mednet up`, and `mednet refresh` rebuilds the graph"

    @property
    def startup_log(self) -> Path:
        return self.folder / "logs/startup.log"

    @property
    def ports(self) -> set[int]:
        return {self.access.bolt_port, self.access.http_port}  # HTTP opens once the databases have started

    def choose_ports(self) -> None:
        self.access.bolt_port = free_port(self.access.bolt_port)
        self.access.http_port = free_port(self.access.http_port)

    def launch(self) -> None:
        self._configure()
        if not (self.folder / "data/dbms/auth.ini").exists():
            self._set_password()
        entry = ["org.neo4j.server.CommunityEntryPoint", f"--home-dir={self.folder}"]
        command = [*self._java(), f"-Dmednet.server={self.tag}", *entry, f"--config-dir={self.folder}/conf"]
        self.spawn(command, cwd=self.folder, env=self._environment())

    def answers(self) -> bool:
        try:
            login = ("neo4j", self.access.neo4j_password)
            driver = GraphDatabase.driver(
                self.access.neo4j_url, auth=login, connection_timeout=5, connection_acquisition_timeout=10
            )
            with driver, driver.session(database="neo4j") as session:
                session.run("RETURN 1").consume()
        except AuthError:
            raise SiteError(
                f"Neo4j refuses the password in {self.settings.home}/servers.json; mend it there."
            ) from None
        except (DatabaseUnavailable, DatabaseError):
            raise self.failure() from None
        except (OSError, DriverError, Neo4jError):
            return False
        return True

    def is_misplaced(self) -> bool:
        return self._was_moved() or super().is_misplaced()

    def stop(self) -> None:
        if self._was_moved() and (process := self.process()):
            end(process, SIGKILL)  # a clean stop would write at its old path, which may be another home now
        super().stop()

    def admin(self, *arguments: str | Path) -> str:
        """Run `neo4j-admin`, and return what it printed."""
        tool = subprocess.run(
            [*self._java(), "org.neo4j.cli.AdminTool", *arguments],
            cwd=self.folder,
            env=self._environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if tool.returncode:
            report = self.folder / "logs/admin.log"
            report.write_text(tool.stdout + tool.stderr)
            cause = (tool.stderr or tool.stdout).strip().partition("\n")[0][:300]
            raise SiteError(f"neo4j-admin {arguments[0]} {arguments[1]} failed ({cause}); see {report}.")
        return tool.stdout

    def _was_moved(self) -> bool:
        process = self.process()
        return process is not None and not self._is_opened_by(process)

    def _shares_files_with(self, other: psutil.Process) -> bool:
        self.folder.mkdir(mode=0o700, exist_ok=True)  # a new home may stand where a moved one stood
        is_deleted = working_folder(other).stat().st_nlink == 0  # with its home, so no `down` can stop it
        return (self._is_opened_by(other) and not is_deleted) or super()._shares_files_with(other)

    def _is_opened_by(self, process: psutil.Process) -> bool:
        """Neo4j opens its files by the path that it started with, even after a move."""
        with suppress(OSError, psutil.Error):
            options = (word.partition("=") for word in process.cmdline())
            return any(name == "--home-dir" and self.folder.samefile(path) for name, _, path in options)
        return False

    def _set_password(self) -> None:
        secret = self.folder / "password"  # a command line is public
        secret.write_text(json.dumps(self.access.neo4j_password, ensure_ascii=False))
        try:
            self.admin("dbms", "set-initial-password", "--", "@password")
        finally:
            secret.unlink()

    def _configure(self) -> None:
        self.folder.mkdir(mode=0o700, exist_ok=True)
        for name in ("conf", "logs", "import"):
            (self.folder / name).mkdir(exist_ok=True)
        shutil.copy(Path(__file__).with_name("server-logs.xml"), self.folder / "conf")
        page_cache = self.settings.neo4j_page_cache_mb or _default_megabytes()
        options = {**OPTIONS, "server.memory.pagecache.size": f"{page_cache}m"}
        for protocol, port in (("bolt", self.access.bolt_port), ("http", self.access.http_port)):
            options[f"server.{protocol}.listen_address"] = f"{HOST}:{port}"
            options[f"server.{protocol}.advertised_address"] = f"{HOST}:{port}"
        lines = [f"{name}={value}\n" for name, value in options.items()]
        (self.folder / "conf/neo4j.conf").write_text("# Rewritten by `mednet up`.\n" + "".join(lines))

    def _java(self) -> list[str]:
        heap = self.settings.neo4j_heap_mb or _default_megabytes()
        options = [f"-Xmx{heap}m", *JAVA_OPTIONS, *shlex.split(self.settings.neo4j_java_options)]
        return [f"{programs.java_home()}/bin/java", *options, "-cp", f"{programs.neo4j_jars()}/*"]

    def _environment(self) -> dict[str, str]:
        folders = {"NEO4J_HOME": str(self.folder), "NEO4J_CONF": f"{self.folder}/conf"}
        return {"PATH": os.defpath, "LC_ALL": "C.UTF-8", **folders}


def _default_megabytes() -> int:
    """3 GB holds 15M relationships with their properties. Both pools take memory only as they fill."""
    return min(3072, psutil.virtual_memory().total // 2**20 // 4)
