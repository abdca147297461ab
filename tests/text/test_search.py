import csv
import random
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mednet.text.search.engine import CANDIDATES, SearchEngine
from mednet.text.search.snippets import SNIPPET_CHARACTERS
from mednet.text.search.threads import Thread
from mednet.text.search.words import Filter, Visibility

TITLES = {
    "hf": "Spironolactone in heart failure with reduced ejection fraction?",
    "uc": "Steroids for a flare of ulcerative colitis",
    "ulcer": "A flare of peptic ulcer disease",
    "mi": "Beta blockers after acute myocardial infarction",
    "sinus": "Antibiotics for acute sinusitis",
    "loop": "How much furosemide?",
    "lasik": "Dry eyes after LASIK",
    "brand": "Keytruda and a rash",
    "hep-a": "Which vaccine for hepatitis A?",
    "hep-b": "Which antiviral for hepatitis B?",
    "hep-c": "Which antiviral for hepatitis C?",
    "her2-": "Therapy of ER-positive, HER2-negative breast cancer",
    "her2+": "Therapy of ER-negative, HER2-positive breast cancer",
    "stage 2": "Adjuvant therapy in stage II colon cancer",
    "stage 3": "Adjuvant therapy in stage III colon cancer",
    "valve": "Exercise with severe aortic stenosis",
    "ecmo": "When is ECMO worth it in ARDS?",
    "eyes": "Dry eyes in Sjögren syndrome?",
    "b12": "When to give vitamin B12",
    "ca": "A rising CA-125",
    "high": "Hyperphosphatasia after a switch from warfarin to apixaban",
    "zh": "老年高血压患者应该如何选择降压药\uff1f",
}
SITE = [Thread(id, title) for id, title in TITLES.items()]
ANYONE = Filter(Visibility(["*"]))


def engine_of(threads, encoder=None):
    engine = SearchEngine(encoder, ANYONE.visibility)
    engine.replace([], threads)
    engine.encode_some(float("inf"))
    return engine


@pytest.fixture(scope="module", params=["words", "meaning"])
def engine(request):
    return engine_of(SITE, request.getfixturevalue("encoder") if request.param == "meaning" else None)


@pytest.mark.parametrize(
    ("typed", "first"),
    {
        "HFrEF": "hf",
        "uc flare": "uc",
        "acute MI": "mi",
        "Lasix": "loop",
        "pembrolizumab": "brand",
        "hepatitis A": "hep-a",
        "antiviral for hepatitis B": "hep-b",
        "antiviral for hepatitis C": "hep-c",
        "hep c": "hep-c",
        "HBV": "hep-b",
        "HER2- breast ca": "her2-",
        "her2+ breast ca": "her2+",
        "stage 2 colon": "stage 2",
        "stage 3 colon": "stage 3",
        "severe as": "valve",
        "ARDS ECMO": "ecmo",
        "sjogren": "eyes",
        "spironolactne": "hf",
        "spirono": "hf",
        "hepatits B": "hep-b",
        "sinusit": "sinus",
        "lassix": "loop",
        "vit B 12": "b12",
        "CA125": "ca",
        "高血压": "zh",
        "高血压老人用什么降压药": "zh",
    }.items(),
)
def test_what_a_clinician_types_finds_its_question_first(engine, typed, first):
    found = [engine.search(typed, ANYONE, 2), engine.similar(typed, ANYONE, 2)]
    assert [hits[0].id for hits in found] == [first, first]
    assert all(len(hits) == 1 or hits[0].score > hits[1].score for hits in found)


def test_what_no_question_is_about_finds_none(engine):
    assert [engine.matching(typed, ANYONE, 5) for typed in ("qwxz", "", "the", "bicycle repair")] == [[]] * 4
    assert engine_of(SITE).matching("hypophosphatasia", ANYONE, 5) == []
    assert engine.matching("Lasix", ANYONE, 5) == ["loop"]  # a known name is not taken for a misspelling


def test_the_english_encoder_has_no_say_in_other_scripts(encoder):
    titles = {
        "gout": "痛风急性发作如何治疗",
        "foot": "糖尿病足溃疡的护理",
        "sinus": "Антибиотики при синусите",
    }
    engine = engine_of([*SITE, *map(Thread, titles, titles.values())], encoder)
    assert engine.matching("痛风", ANYONE, 5) == ["gout"]
    assert (
        engine.matching("偏头疼怎么预防", ANYONE, 5)
        == []
        == engine.matching("Профилактика мигрени", ANYONE, 5)
    )


def test_meaning_finds_what_shares_no_word(encoder):
    typed = "bowel tumor chemo"
    assert engine_of(SITE, encoder).matching("stomach sores", ANYONE, 1) == ["ulcer"]
    assert engine_of(SITE).matching("stomach sores", ANYONE, 1) == []
    assert set(engine_of(SITE, encoder).matching(typed, ANYONE, 2)) == {"stage 2", "stage 3"}


def test_questions_that_the_searcher_may_not_see_crowd_out_none_by_meaning(encoder):
    closed = [Thread(f"closed {n}", "Sores of the stomach", labels=["*"]) for n in range(2 * CANDIDATES)]
    engine = engine_of([*SITE, *closed], encoder)
    assert engine.matching("stomach sores", ANYONE, 1) == ["ulcer"]

    engine.replace([], [replace(closed[0], title="A painful belly", labels=[])])
    engine.encode_some(float("inf"))
    assert set(engine.matching("stomach sores", ANYONE, 5)) >= {"ulcer", "closed 0"}


def test_most_of_the_shorthand_queries_tell_their_title_from_its_near_miss(encoder):
    with Path(__file__).parents[2].joinpath("benchmarks/shorthand.csv").open(encoding="utf-8") as file:
        cases = list(csv.DictReader(file))
    engine = engine_of(
        [Thread(case[name], case[name]) for case in cases for name in ("title", "near_miss")], encoder
    )
    right = [engine.matching(case["query"], ANYONE, 1) == [case["title"]] for case in cases]
    assert sum(right) >= 0.85 * len(cases) == 51


def test_a_duplicate_is_the_same_case_in_any_words(encoder):
    def duplicates(engine, typed):
        return [hit.id for hit in engine.similar(typed, ANYONE, 5) if hit.is_duplicate]

    words, both = engine_of(SITE), engine_of(SITE, encoder)
    for engine in words, both:
        assert duplicates(engine, TITLES["hep-b"]) == ["hep-b"]
        assert duplicates(engine, "spironolactone in HFrEF") == ["hf"]
        assert duplicates(engine, TITLES["her2+"]) == ["her2+"]
        assert duplicates(engine, "Which antiviral for hepatitis E?") == []
        assert duplicates(engine, "Hyperphosphatasia after a switch from apixaban to warfarin") == []
        assert duplicates(engine, "Beta blockers before acute myocardial infarction") == []
        assert duplicates(engine, "Digoxin in heart failure with reduced ejection fraction?") == []
    reworded = "Is it safe to exercise if you have severe aortic stenosis?"
    assert (duplicates(both, reworded), duplicates(words, reworded)) == (["valve"], [])


def test_the_only_answer_on_a_site_is_found_and_quoted_as_harmless_text():
    filler = "Much else can be said. " * 50
    answer = f"<p>{filler}Try <b>anakinra</b> if &lt;script&gt; fails.<script>x()</script> {filler}</p>"
    engine = engine_of([*SITE, Thread("gout", "Gout", "A body.", answers=["First.", answer])])

    [hit] = engine.search("Kineret", ANYONE, 5)

    assert (
        "Try anakinra if < script> fails. Much" in hit.snippet and len(hit.snippet) <= SNIPPET_CHARACTERS + 2
    )
    assert engine.search("gout", ANYONE, 1)[0].snippet == "First."
    assert engine.similar("anakinra", ANYONE, 5) == []


def test_phrases_and_filters_narrow_and_the_well_answered_lead_among_equals():
    engine = engine_of(
        [
            Thread("accepted", "Gout in the knee", is_answered=True, is_accepted=True, topics=["joints"]),
            Thread("liked", "Gout in the knee", is_answered=True, votes=3),
            Thread("answered", "Gout in the knee", is_answered=True),
            Thread("open", "Gout in the knee", labels=["RHEUMATOLOGY"]),
            Thread("turned", "Knee pain, maybe gout"),
            Thread("hidden", "Gout in the knee", labels=["*"]),
        ]
    )

    def found(typed="gout knee", audiences=("*",), **wanted):
        return engine.matching(typed, Filter(Visibility(audiences), **wanted), 10)

    assert found() == ["accepted", "liked", "answered", "open", "turned"]
    assert found("gout “knee pain”") == ["turned"] and found('"pain knee"') == []
    assert found(answered=False, audiences=["*", "RHEUMATOLOGY"]) == ["turned"]
    assert found(answered=True, topics=["joints", "other"]) == ["accepted"]
    assert "hidden" in found(audiences=[])


def test_a_sites_abbreviation_may_be_a_stop_word():
    engine = engine_of([Thread("tachycardia", "Ablating atrial tachycardia"), *SITE])
    engine.shorthand.set_synonyms([("AT", "atrial tachycardia")])
    assert engine.matching("AT", ANYONE, 5) == ["tachycardia"]


def test_an_abbreviation_holds_while_a_visible_text_or_a_cited_abstract_defines_it():
    defining = Thread("defining", "A trial", abstracts=["We treated wandering zebra fever (WZF)."])
    engine = engine_of([*SITE, Thread("zebra", "Wandering zebra fever"), defining])
    assert engine.matching("wzf", ANYONE, 1) == ["zebra"]

    engine.replace([], [replace(defining, labels=["*"])])

    assert engine.matching("wzf", ANYONE, 1) == []


@pytest.mark.parametrize("typed", ["gout zorblax", "gout zorb", "zorblaz gout", "gout knee zb", "knee gout"])
def test_no_result_or_score_tells_the_words_of_a_question_that_the_searcher_may_not_see(typed):
    def found(secret, visibility=ANYONE.visibility):
        closed = Thread("closed", secret, labels=["*"])
        engine = engine_of([Thread("a", "Gout in the knee"), Thread("b", "Gout or zorblad"), closed])
        return {hit.id: hit.score for hit in engine.search(typed, Filter(visibility), 5)}

    telling, other = "Zorblax bite (ZB) knee", "Quuxite rash (QR) elbow"
    assert found(telling) == pytest.approx(found(other), abs=1e-6) != {}
    assert "closed" in found(telling, Visibility()) or "zorblax" not in typed


def test_a_word_of_a_question_that_was_hidden_later_corrects_no_search():
    secret = Thread("secret", "Zorbalaxone")
    engine = engine_of([Thread("public", "Zorbalatine"), secret])
    assert engine.matching("zorbalaxune", ANYONE, 5) == ["secret"]

    engine.replace([], [replace(secret, labels=["*"])])

    assert engine.matching("zorbalaxune", ANYONE, 5) == ["public"]


@given(st.text(max_size=80) | st.text('"*()[]{}:^~\\/+-. aB2高', max_size=30))
@settings(max_examples=150)
def test_any_text_is_taken_as_words(engine, typed):
    hits = [*engine.search(typed, ANYONE, 3), *engine.similar(typed, ANYONE, 3)]
    assert all(hit.id in TITLES and 0 < hit.score < 3 for hit in hits)


@pytest.mark.parametrize("seed", range(3))
def test_after_any_changes_it_finds_what_a_new_engine_does(encoder, seed):
    draws, threads, engine = random.Random(seed), {}, SearchEngine(encoder)
    words = ["gout", "migraine", "asthma", "psoriasis"]
    for _ in range(25):
        id = str(draws.randrange(8))
        threads[id] = Thread(id, draws.choice(words), answers=draws.sample(words, draws.randrange(3)))
        if draws.random() < 0.3:
            del threads[id]
        engine.replace([id], [threads[id]] if id in threads else [])
        engine.encode_some(draws.choice([0, 10]))
    engine.encode_some(10)

    fresh = engine_of(threads.values(), encoder)
    for word in words:
        ours, theirs = (
            {hit.id: hit.score for hit in each.search(f'"{word}"', ANYONE, 9)} for each in (engine, fresh)
        )
        assert ours == pytest.approx(theirs, abs=0.01)
        assert set(ours) == {id for id, thread in threads.items() if word in (thread.title, *thread.answers)}
