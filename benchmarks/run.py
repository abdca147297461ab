"""Time every stage of the product on a generated site, beside plain references.

    python benchmarks/run.py --scale 0.1
    python benchmarks/run.py --scale 1 --home big --stages import sync changes export
    python benchmarks/run.py --scale 1 --home big --stages refresh nightly update

Each stage needs those before it to have run on the same home. Commands run as a user runs them, so their
times include starting Python. Peak memory is the command's own, without the database servers.
"""

import argparse
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from stages import loading, serving
from stages.measuring import HEADING, Bench

from mednet.store.servers import start_servers, stop_servers
from mednet.store.settings import Settings
from mednet.store.site import Site

STAGES = {
    "import": loading.import_tables,
    "sync": loading.first_sync,
    "changes": loading.sync_changes,
    "export": loading.export,
    "check": loading.check,
    "refresh": serving.first_refresh,
    "nightly": serving.nightly_refresh,
    "update": serving.update,
    "score": serving.score,
    "feed": serving.feed,
    "publish": serving.publish,
    "commands": serving.commands,
    "training": serving.training,
}


def main() -> None:
    options = _options()
    with _site(options.home) as site:
        bench = Bench(site, options.scale, options.seed, options.data or site.home / "generated")
        print(
            f"Synthetic site at scale {options.scale:g}, on {os.cpu_count()} cores\n\n{HEADING}", flush=True
        )
        for name in sorted(options.stages, key=list(STAGES).index):
            for row in STAGES[name](bench):
                print(row, flush=True)


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--scale", type=float, default=0.1)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--stages", nargs="+", choices=STAGES, default=STAGES, metavar="STAGE", help=" ".join(STAGES)
    )
    parser.add_argument("--home", type=_absolute, help="keep the servers' data here, for later stages")
    parser.add_argument("--data", type=_absolute, help="tables that `mednet generate` has written")
    return parser.parse_args()


def _absolute(path: str) -> Path:
    return Path(path).resolve()


@contextmanager
def _site(kept: Path | None) -> Iterator[Site]:
    """Local servers of the benchmark's own, whatever the caller's settings say."""
    with ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory())
        home = kept or Path(scratch)
        if home.exists() and any(home.iterdir()) and not (home / "benchmark").exists():
            raise SystemExit(
                f"{home} is not a benchmark's home, and its data would be changed; name a new folder"
            )
        (home / "benchmark").mkdir(parents=True, exist_ok=True)
        os.chdir(scratch)  # away from any .env
        for name in ("MEDNET_POSTGRES_URL", "MEDNET_NEO4J_URL"):
            os.environ.pop(name, None)
        os.environ.update(MEDNET_HOME=str(home), MEDNET_LOG_LEVEL="warning")
        site = stack.enter_context(Site(Settings()))
        stack.callback(stop_servers, site)
        start_servers(site)
        site.migrate()
        yield site


if __name__ == "__main__":
    main()
