"""Keywords for a share of the questions, written to `question_keywords`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Engine, TextClause, text

from ...gnn.data.progress import Progress, silent
from ..errors import EtlError

__all__ = ["Filled", "KeywordOptions", "fill_keywords"]

# From texts and their audiences to each one's keywords, the best first.
Extractor = Callable[[Sequence[str], Sequence[str]], list[list[str]]]

_QUESTIONS_PER_COMMIT = 64


@dataclass(frozen=True)
class KeywordOptions:
    share: float = 1.0
    count: int = 5
    model: str | None = None  # a name on the model hub, or a folder; without one, TF-IDF
    seed: int = 0
    replace: bool = False
    device: str = "cpu"


@dataclass
class Filled:
    kept: int  # chosen questions that had keywords already
    questions: int = 0
    keywords: int = 0


def fill_keywords(engine: Engine, options: KeywordOptions, progress: Progress = silent) -> Filled:
    """Commits as it goes, so that a run that was stopped is finished by the next."""
    with engine.connect() as connection:
        questions = connection.execute(_statement("questions"), {"seed": str(options.seed)}).all()
    if not questions:
        raise EtlError("No question has a title or a body; import questions with text first.")
    chosen = questions[: math.ceil(round(options.share * len(questions), 6))]
    waiting = [question for question in chosen if options.replace or not question.has_keywords]
    filled = Filled(kept=len(chosen) - len(waiting))
    if waiting:
        extract = _extractor(options, [(question.text, question.audience) for question in questions])
        starts = range(0, len(waiting), _QUESTIONS_PER_COMMIT)
        for start in progress(starts, "Finding keywords", len(starts)):
            ids, texts, _, audiences = zip(*waiting[start : start + _QUESTIONS_PER_COMMIT], strict=True)
            found = {
                id: words[: options.count]
                for id, words in zip(ids, extract(texts, audiences), strict=True)
                if words
            }
            _store(engine, found)
            filled.questions += len(found)
            filled.keywords += sum(map(len, found.values()))
    return filled


def _extractor(options: KeywordOptions, corpus: list[tuple[str, str]]) -> Extractor:
    if options.model is None:
        from .tfidf import TfidfKeywords

        return TfidfKeywords(corpus)
    try:
        from .language import language_model
    except ImportError as error:
        raise EtlError(
            'A language model needs the text extra; run `pip install ".[text]"`, or leave out --model.'
        ) from error
    model = language_model(options.model, options.count, options.device)
    return lambda texts, _: model(texts)  # which reads each text on its own


def _store(engine: Engine, found: dict[str, list[str]]) -> None:
    ids = [id for id, words in found.items() for _ in words]
    keywords = [word for words in found.values() for word in words]
    with engine.begin() as connection:
        connection.execute(_statement("store"), {"ids": ids, "keywords": keywords})


def _statement(name: str) -> TextClause:
    return text(Path(__file__).parent.joinpath(f"{name}.sql").read_text(encoding="utf-8"))
