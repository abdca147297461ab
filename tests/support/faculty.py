"""A few specialists with papers of our own making, who have never done anything on the site."""

from datetime import UTC, datetime, timedelta

from support.rows import insert

NOW = datetime.now(UTC).replace(microsecond=0)
STONES = "Tamsulosin for ureteric colic caused by distal stones"
PAPERS = {
    "stones": (STONES, "Most small ureteric stones pass. Tamsulosin hastened passage and eased renal colic."),
    "clots": (
        "Apixaban after acute pulmonary embolism",
        "Anticoagulation with apixaban prevented recurrent pulmonary embolism, with little major bleeding.",
    ),
    "skin": ("Dupilumab for atopic dermatitis", "Itch and eczema improved within four weeks of dupilumab."),
    "liver_b": ("Screening for hepatitis B", "Antenatal screening found hepatitis B in many mothers."),
    "liver_c": ("Screening for hepatitis C", "Antenatal screening found hepatitis C in many mothers."),
}
COLIC = "Does tamsulosin help in ureteric colic?"


def publish(site, doctor, subject, id=None, years=1, **columns):
    title, abstract = PAPERS[subject]
    row = {"id": id or subject, "title": title, "abstract": abstract}
    insert(site, "publications", [row | {"published_at": NOW - timedelta(days=365 * years)} | columns])
    insert(site, "publication_authors", [{"publication_id": row["id"], "doctor_id": doctor}])


def invite(site):
    """Each has the id of their one paper, with `dr-` before it."""
    insert(site, "doctors", [{"id": f"dr-{subject}"} for subject in PAPERS])
    for subject in PAPERS:
        publish(site, f"dr-{subject}", subject)
