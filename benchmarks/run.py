"""Time every stage of the product on a generated site, beside plain references.

    python benchmarks/run.py --scale 0.1
    python benchmarks/run.py --scale 1 --home big --stages import sync changes export
    python benchmarks/run.py --scale 1 --home big --stages refresh nightly update
    python benchmarks/run.py --scale 1 --home big --stages api --minutes 5
    python benchmarks/run.py --scale 1 --home new --against eef1479
    python benchmarks/run.py --scale 1 --home new --against eef1479 --stages api questions --reuse

Each stage needs those before it to have run on the same home. Commands run as a user runs them, so their
times include starting Python. Peak memory is the command's own, without the database servers.

With --against, that commit's own benchmark fills a new home, up to the first refresh. The commit and then
today's code each run the stages on a copy of that home, and today's rows give the ratios. The stages are
index-papers and encode, which an upgrade does once, and then nightly, live, api and questions, unless others
are named. The home stays as the commit left it, so it serves for any number of comparisons, until a run
without --against upgrades it.

Both serve the commit's stored model, unless the stage `nightly` has trained their own, in this run or in
an earlier one with the same --copies.
"""

import argparse
import os
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from stages import api, console, editing, following, groups, growth, knowledge, loading, mail, search, serving
from stages.earlier import BUILT, COMPARED, Earlier, copy_of_site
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
    "index-papers": knowledge.index_papers,
    "encode": search.encode,
    "refresh": serving.first_refresh,
    "nightly": serving.nightly_refresh,
    "update": serving.update,
    "live": following.live,
    "api": api.api,
    "api-details": api.api_details,
    "api-and-follower": api.api_beside_follower,
    "search": search.search,
    "groups": groups.closed_groups,
    "specialists": knowledge.specialists,
    "added-to-refresh": knowledge.added_to_refresh,
    "placements": editing.placements,
    "digest": editing.digest,
    "digests": mail.digests,
    "console": console.console,
    "score": serving.score,
    "feed": serving.feed,
    "publish": serving.publish,
    "commands": serving.commands,
    "training": serving.training,
    "notifications": mail.notifications,  # which moves the site's now to today
    "more-texts": search.more_texts,
    "questions": growth.more_questions,  # last, since it spoils the site or stops its servers
}
USUALLY_COMPARED = ("index-papers", "encode", "nightly", "live", "api", "questions")


def main() -> None:
    options = _options()
    with _home(options.home) as home:
        if options.against:
            _compare(Earlier(options.against, home), options)
        else:
            _measure_in_place(options)


def _measure_in_place(options: argparse.Namespace) -> None:
    with Site(Settings()) as site:
        try:
            start_servers(site)
            site.migrate()
            bench = _begin("Today's code", site, options, is_kept=bool(options.home))
            for name in _in_order(options.stages or STAGES):
                for row in _run(name, bench):
                    print(row, flush=True)
        finally:
            stop_servers(site)


def _compare(earlier: Earlier, options: argparse.Namespace) -> None:
    names = _in_order(options.stages or USUALLY_COMPARED)
    _measure_earlier(earlier, names, options)
    if options.only_against:
        return
    with _copy(earlier.home, "today", options.copies) as site:
        bench = _begin("Today's code", site, options, is_kept=bool(options.copies))
        for name in names:
            for row in _run(name, bench):
                print(earlier.beside(name, row), flush=True)


def _measure_earlier(earlier: Earlier, names: list[str], options: argparse.Namespace) -> None:
    names = [name for name in names if name in COMPARED]
    if options.reuse:
        names = [name for name in names if not earlier.has_figures(name)]
    with earlier.installed() as package:
        if not (earlier.home / "models").exists():
            data = ["--data", options.data] if options.data else []
            earlier.build_home(package, "--scale", options.scale, "--seed", options.seed, *data)
        if not names:
            return
        with _copy(earlier.home, earlier.name, options.copies) as site:
            bench = _begin(earlier.commit, site, options, is_kept=bool(options.copies))
            for name in names:
                rows = list[Row]()
                for row in _run(name, bench):
                    print(row, flush=True)
                    rows.append(row)
                earlier.save(name, rows)


def _begin(title: str, site: Site, options: argparse.Namespace, is_kept: bool) -> Bench:
    print(f"\n{title}: a synthetic site at scale {options.scale:g}, on {os.cpu_count()} cores\n")
    print(HEADING, flush=True)
    data = options.data or site.home / "generated"
    return Bench(site, options.scale, options.seed, data, options.minutes, is_kept)


def _run(name: str, bench: Bench) -> Iterator[Row]:
    for row in STAGES[name](bench):
        bench.measured[row.stage] = row
        yield row


def _in_order(names: Collection[str]) -> list[str]:
    return [name for name in STAGES if name in names]


@contextmanager
def _copy(home: Path, name: str, kept: Path | None) -> Iterator[Site]:
    with tempfile.TemporaryDirectory(dir=home.parent) as scratch:
        folder = kept or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        copy = folder / name
        _require_benchmark_home(copy)
        with copy_of_site(home, copy) as site:
            yield site


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--scale", type=float, default=0.1)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--stages", nargs="+", choices=STAGES, metavar="STAGE", help=" ".join(STAGES))
    parser.add_argument("--home", type=_absolute, help="keep the servers' data here, for later stages")
    parser.add_argument("--data", type=_absolute, help="tables that `mednet generate` has written")
    parser.add_argument("--minutes", type=float, default=1, help="of traffic, in the stages `live` and `api`")
    parser.add_argument("--against", metavar="COMMIT", help="measure this commit too, and give the ratios")
    parser.add_argument("--only-against", action="store_true", help="stop when that commit is measured")
    parser.add_argument(
        "--reuse", action="store_true", help="take that commit's last figures, where it has any"
    )
    parser.add_argument(
        "--copies", type=_absolute, help="keep both copies here, or go on with those that are"
    )
    options = parser.parse_args()
    if (options.reuse or options.copies) and not (options.against and options.home):
        parser.error("--reuse and --copies need --against and --home")
    if options.against and set(options.stages or ()) & set(BUILT):
        parser.error(f"with --against, that commit runs {', '.join(BUILT)} by itself; name later --stages")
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
        _require_benchmark_home(home)
        (home / "benchmark").mkdir(parents=True, exist_ok=True)
        os.chdir(scratch)  # away from any .env
        for name in ("MEDNET_POSTGRES_URL", "MEDNET_NEO4J_URL"):
            os.environ.pop(name, None)
        os.environ.update(MEDNET_HOME=str(home), MEDNET_LOG_LEVEL="warning")
        yield home


def _require_benchmark_home(home: Path) -> None:
    if home.exists() and any(home.iterdir()) and not (home / "benchmark").exists():
        raise SystemExit(
            f"{home} is not a benchmark's home, and its data would be changed; name a new folder"
        )


if __name__ == "__main__":
    main()
