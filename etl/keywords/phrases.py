"""What can be a keyword: one or two words in a row, with no filler or punctuation between them."""

import re
from collections.abc import Iterable
from itertools import pairwise

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from ...text.markup import plain_text

_LINK = re.compile(r"https?://\S+")
_TOKEN = re.compile(r"\w+(?:[-']\w+)*|[^\w ]")
_FILLER = ENGLISH_STOP_WORDS | {"does", "did", "just", "like", "know", "using"}
_LONGEST_KEYWORD = 60


def phrases_in(text: str) -> list[str]:
    tokens = _TOKEN.findall(_LINK.sub(" . ", plain_text(text).lower().replace("\u2019", "'")))
    words = [token if _is_word(token) else None for token in tokens]
    return [*filter(None, words), *(f"{a} {b}" for a, b in pairwise(words) if a and b)]


def _is_word(token: str) -> bool:
    is_filler = token.partition("'")[0] in _FILLER or token.endswith("n't")
    return 2 < len(token) < _LONGEST_KEYWORD / 2 and not is_filler and any(map(str.isalpha, token))


def without_overlap(ranked: Iterable[str]) -> list[str]:
    """Drop each phrase that shares a word with a better one."""
    kept, used = [], set()
    for phrase in ranked:
        if used.isdisjoint(words := phrase.split()):
            kept.append(phrase)
            used.update(words)
    return kept


def listed_in(reply: str) -> list[str]:
    """The keywords in a model's reply, which may be a numbered, bulleted or comma-separated list."""
    items = re.split(r"[,;\n]", reply.lower().rpartition("keywords:")[2])
    items = [" ".join(re.sub(r"^\W*(\d+[.)]\s)?\W*|\W+$", "", item).split()) for item in items]
    short = [item for item in items if len(item.split()) <= 4 and len(item) <= _LONGEST_KEYWORD]
    return list(dict.fromkeys(item for item in short if item.isprintable() and phrases_in(item)))
