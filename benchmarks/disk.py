"""Does disk use level off? Refresh a changing site again and again, rewriting every list each time.

    python benchmarks/disk.py [--refreshes 20] [--scale 0.002] [--model popularity]

It runs on servers of its own, and exits 1 if the last figure is more than 20% from the one halfway.
"""

import argparse
import random
import sys
import time
from pathlib import Path

from live_site import change, fill, list_sizes, succeeds, temporary_site

PARTS = ("postgres", "neo4j/data/databases", "neo4j/data/transactions", "snapshots", "models", ".")
SETTLE_SECONDS = 30  # Neo4j prunes its transaction logs at its next checkpoint


def megabytes(folder: Path) -> float:
    return sum(path.lstat().st_blocks for path in folder.rglob("*")) * 512 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--refreshes", type=int, default=20)
    parser.add_argument("--scale", type=float, default=0.002)
    parser.add_argument("--model", default="popularity")
    options = parser.parse_args()
    draws, totals = random.Random(0), []
    with temporary_site() as site:
        fill(site, options.scale, seed=0)
        for number in range(1, options.refreshes + 1):
            change(site, draws)
            assert succeeds("refresh", "--model", options.model)
            if number in (options.refreshes // 2, options.refreshes):
                time.sleep(SETTLE_SECONDS)
                used = {part: round(megabytes(site.home / part), 1) for part in PARTS}
                totals.append(used["."])
                print(f"MB after {number} refreshes: {used}", flush=True)
        sizes = list_sizes(site)
    growth, whole = totals[1] / totals[0] - 1, sum(map(bool, sizes.values()))
    print(f"growth {growth:+.1%}; {whole:,} of {len(sizes):,} doctors and tasks have exactly one whole list")
    sys.exit(0 if abs(growth) <= 0.2 and whole == len(sizes) else 1)


if __name__ == "__main__":
    main()
