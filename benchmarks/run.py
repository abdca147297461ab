"""Time every stage of the product on a generated site, beside plain references.

    python benchmarks/run.py --scale 0.1
    python benchmarks/run.py --scale 1 --home big --stages import sync changes export
    python benchmarks/run.py --scale 1 --home big --stages refresh nightly update
    python benchmarks/run.py --scale 1 --home big --stages api --minutes 5
    python benchmarks/run.py --scale 1 --home new --against a24b98b --stages nightly update live

Each stage needs those before it to have run on the same home. Commands run as a user runs them, so their
times include starting Python. Peak memory is the command's own, without the database servers.

With --against, that commit's own benchmark fills a new home, up to the first refresh. The commit then runs
`nightly` and `update` on a copy, and today's code upgrades the home and runs the stages that are left. The
commit's figures stay in the home, for later runs with the same --against.
"""

import argparse
import os
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from stages import api, console, editing, following, loading, serving
from stages.earlier import BUILT, COMPARED, Earlier
from stages.measuring import HEADING, Bench, Row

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
    "live": following.live,
    "api": api.api,
    "api-and-follower": api.api_beside_follower,
    "placements": editing.placements,
    "digest": editing.digest,
    "console": console.console,
    "score": serving.score,
    "feed": serving.feed,
    "publish": serving.publish,
    "commands": serving.commands,
    "training": serving.training,
}


def main() -> None:
    options = _options()
    with _home(options.home) as home:
        earlier = Earlier(options.against, home) if options.against else None
        if earlier and not earlier.results.exists():
            _measure_earlier(earlier, options)
        if options.only_against:
            return
        names = options.stages or [name for name in STAGES if not (earlier and name in BUILT)]
        with Site(Settings()) as site:
            try:
                start_servers(site)
                site.migrate()
                _measure("Today's code", site, names, options, earlier)
            finally:
                stop_servers(site)


def _measure_earlier(earlier: Earlier, options: argparse.Namespace) -> None:
    with earlier.installed() as package:
        if not (earlier.home / "models").exists():
            data = ["--data", options.data] if options.data else []
            earlier.build_home(package, "--scale", options.scale, "--seed", options.seed, *data)
        with earlier.copy_of_site() as site:
            earlier.save(_measure(earlier.commit, site, COMPARED, options))


def _measure(
    title: str,
    site: Site,
    names: Collection[str],
    options: argparse.Namespace,
    earlier: Earlier | None = None,
) -> dict[str, list[Row]]:
    bench = Bench(site, options.scale, options.seed, options.data or site.home / "generated", options.minutes)
    print(
        f"\n{title}: a synthetic site at scale {options.scale:g}, on {os.cpu_count()} cores\n\n{HEADING}",
        flush=True,
    )
    rows = {name: list[Row]() for name in STAGES if name in names}
    for name in rows:
        for row in STAGES[name](bench):
            rows[name].append(row)
            print(earlier.beside(name, row) if earlier else row, flush=True)
    return rows


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--scale", type=float, default=0.1)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--stages", nargs="+", choices=STAGES, metavar="STAGE", help=" ".join(STAGES))
    parser.add_argument("--home", type=_absolute, help="keep the servers' data here, for later stages")
    parser.add_argument("--data", type=_absolute, help="tables that `mednet generate` has written")
    parser.add_argument(
        "--minutes", type=float, default=20, help="of traffic, in the stages `live` and `api`"
    )
    parser.add_argument("--against", metavar="COMMIT", help="measure this commit too, and give the ratios")
    parser.add_argument("--only-against", action="store_true", help="stop when that commit is measured")
    options = parser.parse_args()
    if options.only_against and not (options.against and options.home):
        parser.error("--only-against needs --against and --home")
    return options


def _absolute(path: str) -> Path:
    return Path(path).resolve()


@contextmanager
def _home(kept: Path | None) -> Iterator[Path]:
    """For local servers of the benchmark's own, whatever the caller's settings say."""
    with tempfile.TemporaryDirectory() as scratch:
        home = kept or Path(scratch, "home")
        if home.exists() and any(home.iterdir()) and not (home / "benchmark").exists():
            raise SystemExit(
                f"{home} is not a benchmark's home, and its data would be changed; name a new folder"
            )
        (home / "benchmark").mkdir(parents=True, exist_ok=True)
        os.chdir(scratch)  # away from any .env
        for name in ("MEDNET_POSTGRES_URL", "MEDNET_NEO4J_URL"):
            os.environ.pop(name, None)
        os.environ.update(MEDNET_HOME=str(home), MEDNET_LOG_LEVEL="warning")
        yield home


if __name__ == "__main__":
    main()
