"""PubMed's marked-up texts and rough dates, as plain values."""

import re
from contextlib import suppress
from datetime import date
from typing import Any

from ...values import read_text
from .paper import one_line

Element = Any

_MATHML = "{http://www.w3.org/1998/Math/MathML}"
_BETWEEN = {f"{_MATHML}msup": "^", f"{_MATHML}mfrac": "/"}
_EXPONENT = re.compile(r"[-+\u2212]?\d")
_LAYOUT = re.compile(r"\s*\n\s*$")
_NO_ABSTRACT = "Abstract available from the publisher."
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
# PubMed itself sorts the seasons so.
_MONTH_OF = dict(zip(_MONTHS, range(1, 13), strict=True)) | {
    "win": 1,
    "spr": 4,
    "sum": 7,
    "fal": 10,
    "aut": 10,
}
_YEAR = re.compile(r"\b[12]\d{3}\b")
_MONTH_AND_DAY = re.compile(rf"\b({'|'.join(_MONTH_OF)})[a-z]*\.?(?: (\d\d?)\b)?")
_NUMERIC = re.compile(r"\d{4} (0?[1-9]|1[0-2])(?: (\d\d?))?")


def text_of(element: Element) -> str | None:
    return one_line(_flattened(element))


def abstract_of(citation: Element) -> str | None:
    """A line for each section. Where the article has none, another's stands in, in English if possible."""
    others = sorted(citation.iterfind("OtherAbstract"), key=lambda one: one.get("Language", "eng") != "eng")
    for abstract in (*citation.iterfind("Article/Abstract"), *citation.iterfind("Abstract"), *others):
        text = "\n".join(filter(None, map(_section, abstract.iterfind("AbstractText"))))
        if text and text != _NO_ABSTRACT:
            return read_text(text)
    return None


def date_of(element: Element) -> date | None:
    """The first day that it can mean: 1 January for "2016 Jan-Feb", and 1 April for "Spring 2016"."""
    text = " ".join(" ".join(element.itertext()).lower().split())
    if not (year := _YEAR.search(text)):
        return None
    month, day = 1, None
    if named := _MONTH_AND_DAY.search(text):
        month, day = _MONTH_OF[named[1]], named[2]
    elif numeric := _NUMERIC.fullmatch(text):
        month, day = int(numeric[1]), numeric[2]
    with suppress(ValueError):  # there are records of 31 June
        return date(int(year[0]), month, int(day or 1))
    return date(int(year[0]), month, 1)


def _section(element: Element) -> str | None:
    text, label = text_of(element), one_line(element.get("Label", ""))
    return f"{label.removesuffix(':')}: {text}" if text and label and label != "UNLABELLED" else text


def _flattened(element: Element) -> str:
    text = element.text or ""
    if not isinstance(element.tag, str):  # an entity stays as it is written
        return text if text.startswith("&") else ""
    if element.tag.startswith(f"{_MATHML}annotation"):  # the formula once more, in TeX
        return ""
    if element.tag.startswith(_MATHML):
        return text.strip() + _BETWEEN.get(element.tag, "").join(map(_flattened, element))
    for child in element:
        inner = _flattened(child)
        if child.tag in ("sub", "sup"):  # a program that indents XML breaks the line before them
            text = _LAYOUT.sub("", text)
        if child.tag == "sup" and text[-1:].isdigit() and _EXPONENT.match(inner):
            text += "^"  # or ten to the ninth would be 109
        text += inner + (child.tail or "")
    return text
