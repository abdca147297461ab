"""The runs that the study's experiments compare."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from ..data.snapshot import Snapshot
from ..features.keys import keys_of

KEYWORD_SHARE = 0.03
KEYWORDS_EACH = 5


class Variant(NamedTuple):
    """`fixed` is what the experiment varies: a user's settings do not override it."""

    label: str
    model: str
    fixed: dict[str, Any]


def _two_stage(label: str, **fixed: Any) -> Variant:
    return Variant(
        label, "sage-two-stage", {"keywords": False, "layers": 3, "answer_stage": "frozen"} | fixed
    )


TWO_STAGE = _two_stage("two-stage")
FINE_TUNED = _two_stage("two-stage, fine-tuned", answer_stage="fine-tuned")
STAGE_ONE = _two_stage("stage 1 only", answer_epochs=0)
TWO_LAYERS = _two_stage("stage 1 only, 2 layers", answer_epochs=0, layers=2)
FOUR_LAYERS = _two_stage("stage 1 only, 4 layers", answer_epochs=0, layers=4)
KEYWORDS = _two_stage("stage 1 only, keywords", answer_epochs=0, keywords=True)
LINEAR = _two_stage("two-stage, linear decoder", decoder="linear")
PLAIN = _two_stage(
    "two-stage, categories only", skip=False, positions=False, activity=False, learning_rate=0.003
)
SINGLE_STAGE = Variant("single-stage", "sage-single-stage", {"keywords": False, "layers": 3})
TRIPLET = Variant("rgcn, triplet", "rgcn", {"keywords": False, "objective": "triplet", "decoder": "dot"})
EDGE_TYPE = Variant("rgcn, edge type", "rgcn", {"keywords": False, "objective": "edge-type"})

HEADLINE = (TWO_STAGE, FINE_TUNED, SINGLE_STAGE, TRIPLET, EDGE_TYPE)
VARIANTS = (*HEADLINE, STAGE_ONE, TWO_LAYERS, FOUR_LAYERS, KEYWORDS, LINEAR, PLAIN)


def with_some_keywords(snapshot: Snapshot) -> Snapshot | None:
    """Keywords on a random 3% of the questions: the site's own, or else their best TF-IDF terms.

    None if the questions have neither keywords nor text.
    """
    questions = snapshot.questions
    has_own = (questions["keywords"] != "").to_numpy()
    texts = (questions["title"] + "\n" + questions["body"]).to_numpy()
    possible = np.flatnonzero(has_own if has_own.any() else texts != "\n")
    shuffled = possible[np.argsort(keys_of(questions.index[possible]))]
    chosen = shuffled[: max(round(KEYWORD_SHARE * len(questions)), 2)]
    keywords = np.full(len(questions), "", dtype=object)
    keywords[chosen] = questions["keywords"].to_numpy()[chosen] if has_own.any() else _terms(texts[chosen])
    if not keywords.any():
        return None
    return replace(snapshot, nodes={**snapshot.nodes, "question": questions.assign(keywords=keywords)})


def _terms(texts: np.ndarray) -> list[str]:
    words = TfidfVectorizer(stop_words="english", min_df=2)
    try:
        weights = words.fit_transform(texts)
    except ValueError:  # no two texts share a word
        return [""] * len(texts)
    terms = words.get_feature_names_out()
    return ["\n".join(terms[row.indices[np.argsort(-row.data)[:KEYWORDS_EACH]]]) for row in weights]
