"""The ranking by knowledge, on real Postgres, with the default encoder unless a test says otherwise."""

import csv
import io
import random
import shutil
from dataclasses import replace
from threading import Thread

import pytest

from mednet.serving.knowledge import indexer, library
from mednet.serving.knowledge.finder import ExpertFinder
from mednet.serving.knowledge.library import INDEX_NAME, PAPERS_FOLDER, Library, paper_indexer
from mednet.serving.knowledge.reading import read_digests, read_keys
from mednet.serving.knowledge.sources import PAPERS as PAPER_SOURCE
from mednet.serving.search.encoding import encode_site
from mednet.store.encoders import encoder_of, fetch_encoder
from mednet.store.sync import sync_site
from support.faculty import COLIC, NOW, PAPERS, STONES, invite, publish
from support.rows import insert, sql, with_triggers_off


@pytest.fixture
def site(site, monkeypatch):
    monkeypatch.delenv("MEDNET_TEXT_ENCODER")
    site.settings.text_encoder = None
    fetch_encoder(site.settings)
    invite(site)
    return site


@pytest.fixture
def finder(site):
    return ExpertFinder(Library(site))


def knowers(finder, text=None, question=None, k=10):
    finder.library.catch_up(is_patient=True)
    return finder.for_question(question, k) if question else finder.for_text(text, k)


def real(finder, text=None, question=None, k=10):
    return [each.id for each in knowers(finder, text, question, k) if each.is_real]


def answered(site, question, title, answers, **columns):
    insert(site, "questions", [{"id": question, "title": title, "created_at": NOW} | columns])
    insert(site, "doctors", [{"id": doctor} for doctor in answers])
    shared = {"question_id": question, "created_at": NOW}
    insert(site, "answers", [shared | {"id": id, "doctor_id": id} | own for id, own in answers.items()])


@pytest.mark.parametrize("encoder", [None, "tfidf"])
def test_a_specialist_is_found_by_words_and_shorthand_and_only_for_their_subject(site, encoder):
    site.settings.text_encoder = encoder
    finder = ExpertFinder(Library(site))

    best = knowers(finder, COLIC)[0]
    assert (best.id, best.reason, best.reason_id) == ("dr-stones", "wrote", "stones")
    assert best.reason_text == f"Wrote “{STONES}”" and 0 < best.score < 1
    assert real(finder, COLIC) == ["dr-stones"]
    assert real(finder, "Eliquis for PE") == ["dr-clots"]
    for letter in "bc":
        assert knowers(finder, f"Hep {letter.upper()} in pregnancy")[0].id == f"dr-liver_{letter}"
    assert real(finder, "Which mattress is best for low back pain after four weeks?") == []
    assert knowers(finder, "?!") == []
    publish(site, "dr-liver_c", "skin", "birth", title="Cesarean delivery and scars", abstract=None)
    publish(site, "dr-skin", "skin", "acne", title="Acne scars", abstract=None)
    assert knowers(finder, "C-section scar")[0].id == "dr-liver_c"

    insert(
        site, "synonyms", [{"term": "MET", "means": "tamsulosin"}, {"term": "UC", "means": "ureteric colic"}]
    )
    assert real(finder, "MET for UC") == ["dr-stones"]


def test_meaning_finds_a_paper_an_about_and_a_specialty_that_share_no_word(site, finder):
    insert(site, "doctors", [{"id": "ann", "about": "Migraine and cluster attacks"}])
    insert(
        site, "doctors", [{"id": "bob", "specialty": "Ophthalmology"}, {"id": "cy", "specialty": "Urology"}]
    )

    assert knowers(finder, "Scratching at a dry rash")[0].id == "dr-skin"
    best = knowers(finder, "Throbbing headache with nausea")[0]
    assert (best.id, best.reason_id) == ("ann", None) and "Migraine and cluster" in best.reason_text
    best = knowers(finder, "Cataract or glaucoma?")[0]
    assert (best.id, best.reason_text, best.is_real) == ("bob", "Works in Ophthalmology", False)


def test_recent_work_counts_more_and_a_retracted_paper_not_at_all(site, finder):
    insert(site, "doctors", [{"id": id} for id in ("a-old", "b-undated", "prolific")])
    publish(site, "a-old", "stones", "old", years=25)
    publish(site, "b-undated", "stones", "undated", published_at=None)
    for number in range(30):
        publish(site, "prolific", "skin", f"skin-{number}")
    assert real(finder, COLIC) == ["dr-stones", "b-undated", "a-old"]

    sql(site, "UPDATE mednet.publications SET is_retracted = true WHERE id = 'stones'")
    assert "dr-stones" not in [each.id for each in finder.for_text(COLIC, 10)]  # before the index knows
    sql(site, "UPDATE mednet.publications SET is_retracted = false, published_at = 'infinity'")
    assert "dr-stones" in real(finder, COLIC)


def test_better_answers_count_more_and_reading_and_asking_never(site, finder):
    title = "Colchicine dose for a gout flare?"
    answers = {
        "plain": {},
        "liked": {"votes": 9},
        "wrong": {"votes": -3},
        "x-best": {"votes": 9, "is_accepted": True},
    }
    answered(site, "gout", title, answers | {"other": {"votes": 1, "body": "Anakinra blocks interleukin 1."}})
    insert(site, "doctors", [{"id": "reader"}, {"id": "textless"}])
    sql(site, "UPDATE mednet.questions SET author_id = 'reader'")
    acts = [("reader", "view"), ("reader", "save"), ("reader", "comment"), ("textless", "answer")]
    shared = {"question_id": "gout", "occurred_at": NOW}
    insert(site, "activity", [shared | {"doctor_id": doctor, "kind": kind} for doctor, kind in acts])

    assert real(finder, title) == ["x-best", "liked", "other", "plain", "textless"]
    assert "reader" not in [each.id for each in knowers(finder, title)]
    best = knowers(finder, "Kineret")[0]
    assert (best.id, best.reason_text) == ("other", f"Answered a like question, “{title}”")

    for change in "status = 'removed'", "status = 'published', is_anonymous = true":
        sql(site, f"UPDATE mednet.questions SET {change}")
        assert not [each for each in finder.for_text(title, 10) if each.reason == "answered_similar"]


def test_a_questions_ranking_keeps_the_rules(site, finder):
    barred = {"asker": {}, "banned": {"status": "banned"}, "busy": {"routable": False}, "mute": {}}
    barred |= {"declined": {}, "blocked": {"specialty": "Urology"}}
    insert(site, "doctors", [{"id": id} | columns for id, columns in barred.items()])
    insert(site, "publication_authors", [{"publication_id": "stones", "doctor_id": id} for id in barred])
    insert(site, "questions", [{"id": "q", "title": COLIC, "author_id": "asker", "created_at": NOW}])
    insert(site, "question_topics", [{"question_id": "q", "topic": "stones"}])
    insert(site, "doctor_topics", [{"doctor_id": "mute", "topic": "stones", "stance": "mute"}])
    insert(site, "placements", [{"question_id": "q", "action": "block", "specialty": "urology"}])
    insert(
        site,
        "activity",
        [{"doctor_id": "declined", "question_id": "q", "kind": "dismiss", "occurred_at": NOW}],
    )

    assert real(finder, question="q") == ["dr-stones"]
    assert set(real(finder, COLIC)) == {"dr-stones", *barred} - {"banned", "busy"}


def test_an_anonymous_questions_ranking_is_the_same_whoever_of_a_cohort_asked_it(site, finder):
    doctors = [f"d{number}" for number in range(40)]
    insert(site, "doctors", [{"id": id} for id in doctors])
    for number, id in enumerate(doctors):
        publish(site, id, "stones", f"p{number}", years=number)
    insert(site, "questions", [{"id": "q", "title": COLIC, "is_anonymous": True, "created_at": NOW}])
    sql(site, "UPDATE mednet.questions SET author_id = 'd0'")
    assert knowers(finder, question="q") == []  # before the first sync there are no cohorts
    sync_site(site)
    cohort = [id for (id,) in sql(site, "SELECT id FROM mednet.doctors WHERE mednet.cohort(id) % 2 = 0")]

    rankings = []
    for author in [id for id in cohort if id in doctors][:3]:
        sql(site, "UPDATE mednet.questions SET author_id = :author", author=author)
        rankings.append([(each.id, round(each.score, 5)) for each in knowers(finder, question="q", k=100)])
    assert rankings[0] == rankings[1] == rankings[2]
    assert {id for id, _ in rankings[0]} & set(doctors) == set(doctors) - set(cohort)


def test_an_erased_doctor_is_in_no_ranking_and_no_file(site, finder, mednet, monkeypatch):
    id, about = "zanzibar-7", "Quokka bites and their sequelae"
    insert(site, "doctors", [{"id": id, "about": about}])
    publish(site, id, "stones", "theirs")
    encode_site(site)
    assert id in real(finder, COLIC) and real(finder, "quokka bites") == [id]
    assert encoder_of(site.settings).kept([about])

    monkeypatch.setenv("MEDNET_TEXT_ENCODER", "tfidf")  # the earlier encoder's vectors must go too
    mednet("erase", id, "--yes")

    assert real(finder, COLIC) == ["dr-stones"] and real(finder, "quokka bites") == []
    assert [reader.digests([id, "theirs"]) for reader in finder.library.readers().values()] == [set()] * 3
    assert not encoder_of(site.settings).kept([about])
    files = [path.read_bytes() for path in (site.home / "cache").rglob("*") if path.is_file()]
    assert files and not any(b"zanzibar" in content or b"quokka" in content for content in files)


def test_the_index_on_disk_equals_the_tables_whatever_befalls_either(site):
    """Two processes share it, and a third starts afresh now and then."""
    chance, folder = random.Random(0), site.home / PAPERS_FOLDER / INDEX_NAME
    indexers, subjects = [paper_indexer(site), paper_indexer(site)], list(PAPERS)
    one = "(SELECT id FROM mednet.publications ORDER BY md5(id || :salt) LIMIT 1)"
    statements = [
        f"UPDATE mednet.publications SET abstract = :salt WHERE id = {one}",
        f"UPDATE mednet.publications SET is_retracted = NOT is_retracted WHERE id = {one}",
        f"UPDATE mednet.publications SET id = id || :salt WHERE id = {one}",
        f"DELETE FROM mednet.publications WHERE id = {one}",
        f"DELETE FROM mednet.publication_authors WHERE publication_id = {one}",
        "TRUNCATE mednet.publication_authors",
    ]
    mishaps = [
        lambda: shutil.rmtree(folder.parent),
        lambda: (folder / "meta.json").write_text("{"),
        lambda: [file.unlink() for file in folder.glob("*.term")],
        lambda: (folder / indexer.POSITION_FILE).write_text(""),
        lambda: sync_site(site),
    ]
    for step in range(40):
        publish(site, "dr-skin", chance.choice(subjects), f"paper {step}")
        sql(site, chance.choice(statements), salt=str(step))
        if step % 4 == 3:
            mishaps[step // 4 % len(mishaps)]()
        if chance.random() < 0.2:
            indexers[1] = paper_indexer(site)
        threads = [Thread(target=each.catch_up) for each in chance.sample(indexers, chance.randint(1, 2))]
        for act in Thread.start, Thread.join:
            list(map(act, threads))

        stored = {digest for _, digest in read_digests(site, PAPER_SOURCE, read_keys(site, PAPER_SOURCE))}
        reader = indexers[0].index.reader()
        assert reader.digests(None) == stored and reader._searcher.num_docs == len(stored), step


def test_a_reload_rewrites_nothing_and_a_refresh_finds_what_the_log_missed(site, monkeypatch):
    sync_site(site)
    paper_indexer(site).catch_up()
    read, read_works = [], indexer.read_works
    monkeypatch.setattr(indexer, "read_works", lambda *given: read.extend(given[2]) or read_works(*given))
    sql(site, "CREATE TEMP TABLE old ON COMMIT DROP AS TABLE mednet.publication_authors; "
        "TRUNCATE mednet.publication_authors; INSERT INTO mednet.publication_authors TABLE old")  # fmt: skip
    sync_site(site)
    paper_indexer(site).catch_up()
    with_triggers_off(site, "publications", "UPDATE mednet.publications SET title = 'New' WHERE id = 'skin'")
    paper_indexer(site).catch_up()
    assert read == []

    paper_indexer(site).catch_up(whole=True)
    assert read == ["skin"]


def test_the_command_needs_no_release_and_has_the_columns_of_experts(site, mednet):
    insert(site, "questions", [{"id": "q", "title": COLIC, "status": "draft", "created_at": NOW}])
    for words, question in (["q", "--by", "knowledge"], "q"), (["--text", COLIC], ""):
        [row] = csv.DictReader(io.StringIO(mednet("experts", *words, "--k", 1, "--format", "csv").stdout))
        assert list(row) == ["question_id", "doctor_id", "rank", "score", "name", "reason"]
        assert (row["question_id"], row["doctor_id"], row["reason"]) == (
            question,
            "dr-stones",
            f"Wrote “{STONES}”",
        )
    assert "no question 'x'" in mednet("experts", "x", "--by", "knowledge", code=1).stderr
    for words in [], ["q", "--text", "colic"], ["--text", "colic", "--by", "chance"]:
        mednet("experts", *words, code=2)


def test_a_closed_question_finds_its_best_member_below_the_sites_best_papers(site, monkeypatch):
    monkeypatch.setattr(library, "PAPERS", replace(PAPER_SOURCE, depth=1, encoded=1))
    publish(site, "dr-skin", "stones", "lesser", title="Passage of stones")
    insert(site, "doctor_groups", [{"doctor_id": id, "name": "board"} for id in ("dr-skin", "dr-clots")])
    insert(site, "questions", [{"id": "case", "title": COLIC, "created_at": NOW, "audience": "board"}])

    assert real(ExpertFinder(Library(site)), question="case") == ["dr-skin"]
