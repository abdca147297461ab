"""The one reader of text, for search, related questions and the model: from a text to its terms."""

import re
import unicodedata
from functools import lru_cache
from itertools import pairwise

from Stemmer import Stemmer

from .lexicon import ABBREVIATIONS, SPELLINGS

Terms = tuple[str, ...]

LONGEST_WORD = 60  # a longer one is a key or an address
# Unlike a general list, it leaves "back", "first", "Still", "without" and "not".
STOP_WORDS = frozenset(
    """
    a about again all also am an and another any anyone anything are as at be because been being both but by
    can cannot could did do does doing each eg either else etc even ever for from get got had has have
    having he her here hers herself him himself his how however i ie if in into is it its itself just may me
    might mine more most much must my myself of on or other our ours please really shall she should so some
    someone something such than that the their theirs them themselves then there these they this those
    though thus to too until us very via was we were what when where whether which while who whom whose why
    will with would yet you your yours yourself
    """.split()  # noqa: SIM905
)
# After one of these, A, I and IV are a name or a number, and no article, pronoun or route.
LABELS = frozenset(
    """hepatitis hep vitamin vitamins vit hemophilia influenza flu strep troponin protein lipoprotein pugh
    type types stage stages grade grades class group factor phase level zone nerve nyha figo""".split()  # noqa: SIM905
)
SIGNS = {"+": "positive", "-": "negative"}
MARKERS = frozenset(
    {"er", "pr", "hr", "ph", "rh", "rf", "ana", "anca", "ccp", "alk", "egfr", "hiv", "hpv", "mrd"}
)
NUMERALS = {"i": "1", "ii": "2", "iii": "3", "iv": "4", "v": "5", "vi": "6", "vii": "7", "viii": "8"}
NUMERALS |= {"ix": "9", "x": "10", "xi": "11", "xii": "12", "xiii": "13"}
GREEK = ("alpha", "beta", "gamma", "delta", "kappa")  # as in TNF-alpha and beta blocker
_ALSO_WORDS = {"i", "iv", "v", "vi", "x", "xi"}

_UNSPACED = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af"  # Japanese, Chinese and Korean
_VOWEL_SIGNS = "\u0900-\u0963\u0966-\u0e7f"  # of the scripts of India and Thai, which \w would break at
_WORD = re.compile(rf"[{_UNSPACED}]+|\d+\.\d+|(?:[^\W_{_UNSPACED}]+|[{_VOWEL_SIGNS}]+)+")
is_unspaced = re.compile(f"[{_UNSPACED}]").match
_ACCENTS = re.compile("[\u0300-\u036f\xad\u200b-\u200f\u2060\ufeff]")
_LETTERS = str.maketrans(
    {"æ": "ae", "œ": "oe", "ø": "o", "Ø": "O", "ł": "l", "Ł": "L", "\u0131": "i"}
    | dict.fromkeys("’‘\u02bc", "'")
    | dict.fromkeys("\u2010\u2013\u2212", "-")
    | {unicodedata.lookup(f"greek small letter {name}"): f"_{name}_" for name in GREEK}
)
_ADDRESS = re.compile(r"(?:https?://|www\.)\S+")
_NEGATION = re.compile(r"\b[a-z]{2,6}n't\b", re.IGNORECASE)
_CLITIC = re.compile(r"'(?<=\w')(?:s|m|d|re|ve|ll)\b", re.IGNORECASE)
_DOTTED = re.compile(r"\b(?:[a-zA-Z]\.){2,4}")  # b.i.d.
_NUMBERED = re.compile(r"\b([a-zA-Z]{2,4})-(?=\d{1,2}\b(?![-.]\d))")  # HER-2 and IL-6
_SIGNED = re.compile(r"\b([a-zA-Z][a-zA-Z\d]{0,7}) ?\(?([+-])(?:ve\b|(?=[\s/,.;:?)A-Z]|$))")  # HER2- and ER+
_SUBDIVIDED = re.compile(r"([ivx]+?)([abc]?)")  # IIIA
_AMOUNT = re.compile(r"(\d+)([a-z]+)")  # 5FU, 10mg and 3a
_BRITISH = re.compile("|".join(sorted(SPELLINGS, key=len, reverse=True)))
_AMERICAN = {british.strip("^$"): american for british, american in SPELLINGS.items()}
_UNSTEMMED = {abbreviation.lower() for abbreviation, _ in ABBREVIATIONS}  # PRES is not "pre", nor AIDS "aid"


def terms(text: str) -> list[str]:
    """Of plain text, in order. The forms of an English word are one term."""
    return [term for _, of_word in read(text) for term in of_word]


def read(text: str) -> list[tuple[str, Terms]]:
    """Each word with its terms. A stop word has none."""
    found, follows_label, is_listing = [], False, False
    for word in _WORD.findall(_normalised(text)):
        # A label reaches along a list, as in "stage IIIB or IV", but not to the "a" of "type 2, a case".
        of_word = _terms_of(word, follows_label or (is_listing and word not in ("a", "i")))
        found.append((word, of_word))
        if follows_label or is_listing:
            is_listing = is_qualifier(of_word[0]) if of_word else is_listing and word in ("and", "or", "to")
        follows_label = word.lower() in LABELS
    return found


def is_qualifier(term: str) -> bool:
    """Whether it is a small token that tells apart the kinds of what it stands beside: B, 2 or negative."""
    return term in _SIGN_TERMS or (term.isascii() and len(term) <= 1 + term.isdigit())


def qualified(found: list[str]) -> list[str]:
    """For a bag of words, in which a qualifier would say nothing alone: each is joined to the term before."""
    return [f"{before} {term}" if is_qualifier(term) else term for before, term in pairwise(["", *found])]


def _normalised(text: str) -> str:
    if not text.isascii():
        unaccented = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
        text = unicodedata.normalize("NFC", unaccented).translate(_LETTERS)
    text = _ADDRESS.sub(" ", text)
    if "'" in text:
        text = _CLITIC.sub("", _NEGATION.sub("not", text))
    text = _DOTTED.sub(lambda found: found[0].replace(".", "") + " ", text)
    if "-" in text or "+" in text:
        text = _NUMBERED.sub(lambda found: found[0] if found[1].lower() in LABELS else found[1], text)
        text = _SIGNED.sub(_spelled_sign, text)
    return text


def _spelled_sign(found: re.Match[str]) -> str:
    """Not that of "pre- and postoperative", "PD-L1", "RA- what next?" or "IPI+NIVO"."""
    (name, sign), following = found.groups(), found.string[found.end() : found.end() + 1]
    is_marker, is_attached = not name.isalpha() or name.lower() in MARKERS, found[0][len(name)] != " "
    if following.isupper():
        is_sign = sign == "+" and is_marker
    else:
        is_sign = sign == "+" or is_marker or (name.isupper() and not following.isspace())
    return f"{name} {SIGNS[sign]} " if found[0].endswith("ve") or (is_sign and is_attached) else found[0]


@lru_cache(2**18)
def _terms_of(word: str, follows_label: bool) -> Terms:
    if is_unspaced(word):  # most words there have two characters, and some have one
        return tuple(word[at:end] for at in range(len(word)) for end in (at + 1, at + 2) if end <= len(word))
    lower = word.casefold()
    if numeral := _numeral(lower, follows_label):
        return numeral
    if amount := _AMOUNT.fullmatch(lower):
        return amount.groups()
    if lower in STOP_WORDS:
        is_name = (follows_label and lower == "a") or (word.isupper() and lower in _UNSTEMMED)
        return (lower,) if is_name else ()
    if len(lower) > LONGEST_WORD:
        return ()
    american = _BRITISH.sub(lambda found: _AMERICAN[found[0]], lower)
    return (_stem(american),)


def _numeral(word: str, follows_label: bool) -> Terms:
    found = _SUBDIVIDED.fullmatch(word)
    if not found or found[1] not in NUMERALS or (found[1] in _ALSO_WORDS and not follows_label):
        return ()
    return () if word == "via" else (NUMERALS[found[1]], *found[2])


def _stem(word: str) -> str:
    if len(word) <= 3 or word in _UNSTEMMED:
        return word
    if word.endswith("s") and word[:-1] in _UNSTEMMED:  # the stemmer leaves PPIs and TKIs
        return word[:-1]
    return Stemmer("english", 0).stemWord(word)  # one cannot be shared between threads


_SIGN_TERMS = set(map(_stem, SIGNS.values()))
