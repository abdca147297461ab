"""What every stage shares: the site, timed commands, and the rows of the result."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mednet.store.site import Site

MEDNET = (sys.executable, "-m", "mednet.jobs")
LINE = "{:<44}{:>11}{:>9}{:>13}{:>8}  {}"
HEADING = LINE.format("stage", "time", "peak MB", "reference", "ratio", "")


@dataclass(frozen=True)
class Row:
    stage: str
    seconds: float
    peak_mb: int | None = None
    reference_seconds: float | None = None
    note: str = ""
    rival: str = ""  # the stage of an earlier commit that did this work, if it has another name

    def __str__(self) -> str:
        memory = f"{self.peak_mb:,}" if self.peak_mb else ""
        reference = self.reference_seconds
        beside = (_duration(reference), f"{reference / self.seconds:.1f}x") if reference else ("", "")
        return LINE.format(self.stage, _duration(self.seconds), memory, *beside, self.note).rstrip()


@dataclass(frozen=True)
class Bench:
    site: Site
    scale: float
    seed: int
    data: Path
    minutes: float

    @property
    def snapshot(self) -> Path:
        return self.site.home / "benchmark" / "snapshot"

    def sql(self, statement: str) -> list[tuple[Any, ...]]:
        with self.site.connect() as connection:
            cursor = connection.execute(statement.encode())
            return cursor.fetchall() if cursor.description else []

    def last_run(self, job: str) -> dict[str, Any]:
        return self.sql(f"SELECT details FROM mednet.runs WHERE job = '{job}' ORDER BY id DESC LIMIT 1")[0][0]

    def count(self, pattern: str) -> int:
        return self.site.graph.read(f"MATCH {pattern} RETURN count(*)")[0][0]


def command(*words: object) -> tuple[float, int]:
    """Run `mednet`, and give its seconds and its peak memory in MB."""
    started = time.perf_counter()
    process = subprocess.Popen([*MEDNET, *map(str, words)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"`mednet {words[0]}` failed; have the earlier stages run on this home?")
    return time.perf_counter() - started, usage.ru_maxrss // 1024


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def latency(stage: str, times: list[float]) -> Row:
    note = f"median {statistics.median(times) * 1000:.1f} ms, of {len(times):,} reads"
    return Row(stage, statistics.quantiles(times, n=100)[-1], note=note)


def _duration(seconds: float) -> str:
    return f"{seconds * 1000:.1f} ms" if seconds < 0.2 else f"{seconds:,.2f} s"
