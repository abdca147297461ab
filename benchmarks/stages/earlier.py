"""An earlier commit of the product, to measure on the same site."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from mednet.store.servers import stop_servers
from mednet.store.settings import Settings
from mednet.store.site import Site

from .measuring import MEDNET, Row

CHECKOUT = Path(__file__).resolve().parents[2]
BUILT = (
    "import",
    "sync",
    "export",
    "refresh",
)  # by the commit itself, so that it can read all that is stored
COMPARED = ("nightly", "update")


@dataclass(frozen=True)
class Earlier:
    commit: str
    home: Path

    @property
    def results(self) -> Path:
        return self.home / "benchmark" / f"against-{self.commit.replace('/', '-')}.json"

    @contextmanager
    def installed(self) -> Iterator[Path]:
        """Meanwhile, the processes that are started import that commit as `mednet`."""
        archive = subprocess.run(["git", "-C", CHECKOUT, "archive", self.commit], stdout=subprocess.PIPE)
        if archive.returncode:
            raise SystemExit(f"{self.commit} is no commit of {CHECKOUT}; name one that `git log` shows.")
        with TemporaryDirectory() as folder, _environment(PYTHONPATH=folder):
            (package := Path(folder, "mednet")).mkdir()
            subprocess.run(["tar", "-xC", package], input=archive.stdout, check=True)
            (package / "__init__.py").touch()
            yield package

    def build_home(self, package: Path, *options: object) -> None:
        words = [package / "benchmarks/run.py", "--home", self.home, *options, "--stages", *BUILT]
        if subprocess.run([sys.executable, *map(str, words)]).returncode:
            raise SystemExit(
                f"The benchmark of {self.commit} failed; delete {self.home}, and mend the cause."
            )

    @contextmanager
    def copy_of_site(self) -> Iterator[Site]:
        """On servers that the installed commit starts. Today's code must not migrate them."""
        stop_servers(Site(Settings(home=self.home)))
        with TemporaryDirectory(dir=self.home.parent) as folder, _environment(MEDNET_HOME=f"{folder}/home"):
            subprocess.run(["cp", "-a", self.home, f"{folder}/home"], check=True)  # with its owners
            with Site(Settings()) as site:
                try:
                    if subprocess.run([*MEDNET, "up"], stdout=subprocess.DEVNULL).returncode:
                        raise SystemExit(
                            f"{self.commit} cannot open a home that was upgraded; name a new one."
                        )
                    yield site
                finally:
                    stop_servers(site)

    def save(self, rows: Mapping[str, list[Row]]) -> None:
        self.results.write_text(json.dumps({name: [*map(asdict, each)] for name, each in rows.items()}))

    def beside(self, stage: str, row: Row) -> Row:
        """The row with the commit's time as its reference, and both ratios."""
        theirs = [Row(**each) for each in json.loads(self.results.read_text()).get(row.rival or stage, [])]
        same = [each for each in theirs if each.stage == (row.rival or row.stage)]
        if not (same and same[0].seconds and row.seconds):
            return row
        shares = f"{row.seconds / same[0].seconds:.2f} of {self.commit}'s {row.rival or 'time'}"
        if row.peak_mb and same[0].peak_mb:
            shares += f", {row.peak_mb / same[0].peak_mb:.2f} of its memory"
        return replace(row, reference_seconds=same[0].seconds, note=f"{shares}; {row.note}".rstrip("; "))


@contextmanager
def _environment(**variables: str) -> Iterator[None]:
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
