import pytest
from hypothesis import given
from hypothesis import strategies as st

from mednet.text import lexicon
from mednet.text.markup import plain_text
from mednet.text.shorthand import Shorthand, definitions_in
from mednet.text.terms import qualified, terms


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Sjögren’s", "SJOGREN"),
        ("haemolytic anaemia of the oesophagus", "hemolytic anemias, esophagus"),
        ("HER2- and ER+/PR+", "HER-2 negative, ER-positive, PR +ve"),
        ("Stage IIIA, grade iv", "stage 3a grade 4"),
        ("TNF-\u03b1 and \u03b2-blockers", "TNF alpha, beta blocker"),
        ("PPIs b.i.d.", "ppi BID"),
        ("HER-2-positive, ER+PR+HER2-", "HER2+ ER+ PR+ HER2 negative"),
        ("stage IIIB/IV or I, a case", "stage 3b 4 1 case"),
        ("RA- what next, on- or off-label IPI+NIVO", "RA next off label ipi nivo"),
        ("5-FU 10mg", "5FU, 10 mg"),
        ("pre- and post-op", "pre post op"),
        ("see https://example.org/gout", "see"),
        ("\uff26\uff35\uff2c\uff2c wid\xadth", "full width"),
    ],
)
def test_spellings_of_one_thing_have_the_same_terms(one, other):
    assert terms(one) == terms(other) != []


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("hepatitis B?", "hepatitis C?"),
        ("hepatitis A", "a hepatitis"),
        ("HER2-", "HER2+"),
        ("ER+ HER2-", "ER- HER2+"),
        ("stage II", "stage III"),
        ("stage IV", "stage, given by IV"),
        ("relapsed ALL", "all relapsed"),
        ("AIDS", "hearing aid"),
        ("back pain", "pain"),
    ],
)
def test_a_small_token_tells_two_things_apart_even_in_a_bag_of_words(one, other):
    assert not set(qualified(terms(one))) <= set(qualified(terms(other)))


@pytest.mark.parametrize(
    ("word", "text"),
    [("高血压", "老年高血压患者"), ("ガン", "肺ガンの治療"), ("고혈압", "노인 고혈압의 치료")],
)
def test_a_word_is_found_in_a_script_without_spaces(word, text):
    assert " ".join(terms(word)) in " ".join(terms(text)) and len(terms(word)) > 1


@pytest.mark.parametrize(
    ("text", "seen"),
    [
        ('<p><b>Herald</b> <a href="http://x.org" rel="nofollow">patch</a></p><p>x</p>', "Herald patch\nx"),
        ("## Gout\n**Flare** in [a toe](http://x.org/y) &amp; `knee`", "Gout\nFlare in a toe & knee"),
        ("<div>\n\n      <p>Indented</p>\n</div>", "Indented"),
        ("a<script>alert(1)</script><style>p {}</style><!-- note -->b<svg onload=x>", "ab"),
        ("`a<5` at 10<sup>9</sup>/L<section>b</section>c", "a<5 at 10^9/L\nb\nc"),
    ],
)
def test_markup_is_left_out(text, seen):
    assert plain_text(text) == seen


@pytest.mark.parametrize(
    "text",
    [
        "ALT <ULN and AST >ULN",
        ">65 years, eGFR<30",
        "HLA-B*57:01 or B*15:02",
        "~5 to ~9 days, R&R",
        "[Na]: 118",
        "Hb <target Hb=10",
    ],
)
def test_a_clinics_signs_are_no_markup(text):
    assert plain_text(text) == text


@given(st.text() | st.text("<>/ab=\"' &#;*_[]()+-.1I\n"))
def test_any_text_gives_terms_that_an_index_can_split_at_spaces(text):
    found = terms(plain_text(text))
    assert " ".join(found).split() == found


def test_a_text_defines_an_abbreviation_by_its_letters():
    text = (
        "We saw a massive pulmonary embolism (PE), in the city (UK). Left atrial appendage occlusion (LAAO)"
    )
    assert definitions_in(text) == [("PE", "pulmonary embolism"), ("LAAO", "left atrial appendage occlusion")]


def test_the_sites_synonyms_beat_the_built_in_ones_both_ways():
    def others(text):
        return {wording.text for wording in shorthand.wordings(tuple(terms(text)))}

    shorthand = Shorthand()
    assert "pulmonary embolism" in others("pe") and "PE" in others("pulmonary embolism")

    shorthand.set_synonyms([("PE", "pre-eclampsia")])

    assert "pre-eclampsia" in others("pe") and "pulmonary embolism" not in others("pe")
    assert "PE" not in others("pulmonary embolism") and "PE" in others("pre eclampsia")


def test_the_built_in_list_is_large_and_every_entry_can_be_typed():
    abbreviations, brands = ({term for term, _ in pairs} for pairs in (lexicon.ABBREVIATIONS, lexicon.BRANDS))
    assert len(abbreviations) >= 800 and len(brands) >= 600
    pairs = [*lexicon.ABBREVIATIONS, *lexicon.BRANDS, *lexicon.OTHER_NAMES]
    assert [pair for pair in pairs if not all(map(terms, pair))] == []
