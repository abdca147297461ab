"""A name as people type it, as patterns that find the name as it is stored.

The variants go into the pattern because Postgres would take several times as long to fold every stored name.
"""

import re
import unicodedata
from collections import defaultdict
from functools import cache

TITLES = {"dr", "dra", "doctor", "prof", "professor", "mr", "mrs", "ms", "md", "phd"}
MOST_WORDS, LONGEST_WORD = 8, 40
_DOTTED_TITLE = re.compile(r"\b(m|ph)\. ?d\b|\bd\. ?o\b")
# Apostrophes, and accents that are stored apart from their letter.
_IGNORED = r"['`\u00b4\u02bb\u02bc\u2018\u2019\u0300-\u036f]"
# Unicode does not take these apart.
_PLAIN = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "\u0131": "i", "æ": "ae", "œ": "oe", "þ": "th"}
)
_WORD = re.compile(r"[^\s!-/:-@\[-`{-~\u2010-\u2027\u3001\uff0c]+")
_LETTERS = re.compile(r"ss|ae|oe|th|.")
_CASED_UNTIL = 0x2000  # Latin, Greek and Cyrillic, with all their accents


def name_patterns(typed: str) -> list[str]:
    """As `word_patterns`, less titles such as Dr. and M.D."""
    words = _WORD.findall(_DOTTED_TITLE.sub("", _plain(typed)))
    return word_patterns(" ".join(word for word in words if word not in TITLES) or typed)


def word_patterns(typed: str) -> list[str]:
    """One for each word, whatever its case, accents and apostrophes."""
    return [_pattern(word[:LONGEST_WORD]) for word in _WORD.findall(_plain(typed))[:MOST_WORDS]]


def _plain(text: str) -> str:
    apart = unicodedata.normalize("NFKD", re.sub(_IGNORED, "", text).casefold())
    return unicodedata.normalize("NFC", re.sub(_IGNORED, "", apart).translate(_PLAIN))


def _pattern(word: str) -> str:
    return "".join(map(_any_spelling, _LETTERS.findall(word)))


def _any_spelling(letters: str) -> str:
    one_by_one = "".join(f"[{letter}{_variants().get(letter, '')}]{_IGNORED}*" for letter in letters)
    return one_by_one if len(letters) == 1 else f"(?:{one_by_one}|[{_variants()[letters]}])"


@cache
def _variants() -> dict[str, str]:
    found = defaultdict[str, str](str)
    for letter in filter(str.isalpha, map(chr, range(_CASED_UNTIL))):
        found[_plain(letter)] += letter
    return dict(found)
