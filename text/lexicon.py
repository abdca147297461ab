"""The built-in lists, as `lexicon.toml` has them."""

import tomllib
from pathlib import Path

_TABLES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def _pairs(table: str) -> list[tuple[str, str]]:
    return [(term, sense.strip()) for term, senses in _TABLES[table].items() for sense in senses.split(";")]


ABBREVIATIONS, BRANDS, OTHER_NAMES = map(_pairs, ["abbreviations", "brands", "other_names"])
SPELLINGS: dict[str, str] = _TABLES["spellings"]
