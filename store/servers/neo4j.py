"""Neo4j Community, with Browser, as a local process."""

import os
import shlex
import shutil
import socket
import subprocess
from pathlib import Path
from signal import SIGTERM

import psutil
from neo4j import GraphDatabase
from neo4j.exceptions import AuthError, DriverError, Neo4jError

from ..access import HOST, free_port
from ..errors import SiteError
from . import programs
from .process import Server

JAVA_OPTIONS = [
    *(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in ("java.nio", "java.io", "sun.nio.ch")),
    "--enable-native-access=ALL-UNNAMED",
    "-Dio.netty.tryReflectionSetAccessible=true",
    "-Dlog4j2.disable.jmx=true",
    "-XX:+ExitOnOutOfMemoryError",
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
}


class Neo4j(Server):
    name = "Neo4j"
    stop_signal = SIGTERM

    @property
    def log_file(self) -> Path:
        return self.folder / "logs/startup.log"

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
            socket.create_connection((HOST, self.access.http_port), timeout=5).close()  # opens last
            login = ("neo4j", self.access.neo4j_password)
            with GraphDatabase.driver(self.access.neo4j_url, auth=login) as driver:
                driver.session(database="neo4j").run("RETURN 1").consume()
        except AuthError:
            raise SiteError(
                f"Neo4j refuses the password in {self.settings.home}/servers.json; mend it there."
            ) from None
        except (OSError, DriverError, Neo4jError):
            return False
        return True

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

    def _set_password(self) -> None:
        secret = self.folder / "password"  # a command line is public
        secret.write_text(self.access.neo4j_password)
        try:
            self.admin("dbms", "set-initial-password", "@password")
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
