"""How well search reads shorthand, and how often `is_duplicate` is right, among a real site's questions.

    python benchmarks/search_quality.py SITE [--queries FILE] [--pairs FILE] [--words-alone]

SITE is a folder with questions.csv.gz. Each row of the queries has a `query`, the `title` that it means and
a `near_miss`; the default ones are model-written. Each row of the pairs has an `original` question, and the
same one `typed` in other words.
"""

import argparse
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from mednet.store.encoders import encoder_of, fetch_encoder
from mednet.store.settings import Settings
from mednet.text.encoder import Encoder
from mednet.text.search.engine import SearchEngine
from mednet.text.search.threads import Thread
from mednet.text.search.words import Filter


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("site", type=Path)
    parser.add_argument("--queries", type=Path, default=Path(__file__).with_name("shorthand.csv"))
    parser.add_argument("--pairs", type=Path)
    parser.add_argument("--words-alone", action="store_true")
    options = parser.parse_args()
    settings = Settings(text_encoder="tfidf" if options.words_alone else None)
    fetch_encoder(settings)
    questions = pd.read_csv(options.site / "questions.csv.gz", dtype=str, keep_default_na=False)
    site = [Thread(**row) for row in questions.filter(["id", "title", "body"]).to_dict("records")]
    report_shorthand(site, pd.read_csv(options.queries), encoder_of(settings))
    if options.pairs:
        report_duplicates(site, pd.read_csv(options.pairs), encoder_of(settings))


def engine_with(site: list[Thread], titles: Iterable[str], encoder: Encoder | None) -> SearchEngine:
    """An added question's id is its title."""
    engine = SearchEngine(encoder)
    engine.replace([], [*site, *(Thread(title, title) for title in dict.fromkeys(titles))])
    engine.encode_some(float("inf"))
    return engine


def report_shorthand(site: list[Thread], cases: pd.DataFrame, encoder: Encoder | None) -> None:
    engine = engine_with(site, [*cases["title"], *cases["near_miss"]], encoder)
    first = sum(engine.matching(case.query, Filter(), 1) == [case.title] for case in cases.itertuples())
    print(f"The right title is first for {first} of {len(cases)} queries.")
    mistaken = sum(case.title in duplicates(engine, case.near_miss) for case in cases.itertuples())
    print(f"A near miss is called the title's duplicate in {mistaken} of {len(cases)}.")


def report_duplicates(site: list[Thread], pairs: pd.DataFrame, encoder: Encoder | None) -> None:
    """Any question but the original counts as a mistake, though the site may have a true duplicate."""
    engine = engine_with(site, pairs["original"], encoder)
    flagged = [duplicates(engine, typed) for typed in pairs["typed"]]
    right = sum(original in found for original, found in zip(pairs["original"], flagged, strict=True))
    precision, recall = right / max(sum(map(len, flagged)), 1), right / len(pairs)
    print(f"is_duplicate: precision {precision:.0%}, recall {recall:.0%}, on {len(pairs):,} pairs.")


def duplicates(engine: SearchEngine, text: str) -> list[str]:
    return [hit.id for hit in engine.similar(text, Filter(), 10) if hit.is_duplicate]


if __name__ == "__main__":
    main()
