"""A text's subject as a bag of terms, quickly enough for a million titles."""

from .lexicon import ABBREVIATIONS, BRANDS
from .terms import qualified, terms

# They say how a paper was made, and not what it is about. Being rare in questions, they would weigh much.
METHOD_TERMS = frozenset(
    terms(
        """study trial randomized randomised controlled double blind placebo multicenter multicentre center
        prospective retrospective cohort observational longitudinal cross sectional pilot systematic review
        meta analysis case report series versus vs comparison compare efficacy effectiveness safety outcome
        evaluation assessment impact role association result patient among based novel clinical using use
        effect after during between following new management treatment adult population national experience
        update special interest focus particular practice research factor influence development validation
        design model level change response reply"""
    )
)
# A short form's first sense, and a brand's generic. Short forms of two letters have too many senses.
_SPELLED_OUT = {
    term: qualified(terms(long))
    for short, long in reversed([*ABBREVIATIONS, *BRANDS])
    if len(found := terms(short)) == 1 and len(term := found[0]) > 2
}


def subject_terms(text: str) -> list[str]:
    """With shorthand spelled out, so that HFrEF meets heart failure."""
    own = qualified(terms(text))
    added = [each for term in own for each in _SPELLED_OUT.get(term, ())]
    return [term for term in (*own, *added) if term not in METHOD_TERMS]
