"""The few lines of a question or its answers that show why it was found."""

import re
from collections import Counter
from collections.abc import Sequence

from ..terms import terms
from .query import Concept

SNIPPET_CHARACTERS = 240
STEP = 80  # a snippet is sought in steps of so many characters
LETTERS = 5  # of a term, which its words nearly always begin with
MOST_READ = 3  # places, of those that seem to have the most concepts
MOST_PLACES = 50  # of each term

_BOUNDARY = re.compile(r"[.?!]\s+|[\n。]")
_TAG_START = re.compile(r"<(?=[a-zA-Z/!?])")


def snippet(texts: Sequence[str], concepts: Sequence[Concept]) -> str:
    """Where the most concepts stand together. Without any, the start of the best answer or of the body.

    `texts` are the title, the body and the answers.
    """
    title, body, *answers = texts
    texts = [text for text in (*answers, body) if text.strip()] or [title]
    excerpts = (_excerpt(texts[number], start) for number, start in _likely_places(texts, concepts))
    best = next((each for each in excerpts if _has_any(each, concepts)), None) or _excerpt(texts[0], 0)
    return _TAG_START.sub("< ", best)  # so that it does no harm even in a page that forgets to escape it


def _likely_places(texts: Sequence[str], concepts: Sequence[Concept]) -> list[tuple[int, int]]:
    """By letters alone, since reading every answer whole would take longer than the search."""
    steps = Counter[tuple[int, int]]()
    lower = [text.lower() for text in texts]
    for concept in concepts:
        starts = {
            concept.typed.text.lower(),
            *(max(each.terms, key=len)[:LETTERS] for each in concept.wordings),
        }
        for number, text in enumerate(lower):
            found = {at // STEP for start in starts if start in text for at in _places(start, text)}
            for step in found:
                steps[number, step] += 2
            steps.update((number, step - 1) for step in found if step and step - 1 not in found)
    return [(number, step * STEP) for (number, step), _ in steps.most_common(MOST_READ)]


def _places(start: str, text: str) -> list[int]:
    """Where words begin so. A short one must be the whole word, in a script that has spaces."""
    found, at = [], text.find(start)
    for _ in range(MOST_PLACES):
        if at < 0:
            break
        around = text[at - 1 : at] + (text[at + len(start) :][:1] if len(start) < LETTERS - 1 else "")
        if not (start.isascii() and any(map(str.isalnum, around))):
            found.append(at)
        at = text.find(start, at + 1)
    return found


def _excerpt(text: str, start: int) -> str:
    """From the start of that sentence if it is near, or else of that word."""
    earliest = max(start - STEP, 0)
    boundaries = [found.end() for found in _BOUNDARY.finditer(text, earliest, start)]
    is_whole = bool(boundaries) or not earliest
    start = max(boundaries, default=0) if is_whole else text.rfind(" ", earliest, start) + 1 or start
    shown = " ".join(text[start : start + 2 * SNIPPET_CHARACTERS].split())
    if len(shown) > SNIPPET_CHARACTERS:
        end = shown.rfind(" ", SNIPPET_CHARACTERS - STEP // 2, SNIPPET_CHARACTERS)
        shown = shown[: max(end, 0) or SNIPPET_CHARACTERS] + "…"
    return shown if is_whole else f"…{shown}"


def _has_any(excerpt: str, concepts: Sequence[Concept]) -> bool:
    found = set(terms(excerpt))
    return any(concept.is_among(found) for concept in concepts)
