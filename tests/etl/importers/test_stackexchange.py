from xml.sax.saxutils import quoteattr

import py7zr
import pytest

from mednet.etl import limits
from mednet.etl.importers.papers import papers_in
from support.importing import NO_PROFILE, real_data, utc


def xml(*rows):
    lines = ["<row " + " ".join(f"{k}={quoteattr(str(v))}" for k, v in row.items()) + " />" for row in rows]
    return '\ufeff<?xml version="1.0" encoding="utf-8"?>\n<rows>\n' + "\n".join(lines) + "\n</rows>"


def at(day, hour=12):
    return {"CreationDate": f"2020-01-{day:02}T{hour:02}:00:00.000"}


TRIAL = '<a href="https://doi.org/10.1000/ABC">it</a>'
DUMP = {
    "Users.xml": xml(dict(Id=-1, **at(1)), dict(Id=1, DisplayName="Ana", **at(1)), dict(Id=2, **at(2))),
    "Posts.xml": xml(
        dict(Id=9, PostTypeId=2, ParentId=10, OwnerUserId=2, Score=-2, Body="doi:10.1000/abc.", **at(5)),
        dict(Id=10, PostTypeId=1, OwnerUserId=1, Title="a < b?", Tags="<gout><c++>", **at(3))
        | {"Body": f"<p>Is x &lt;y&gt;?</p><p>See {TRIAL}</p>", "AcceptedAnswerId": 9},
        dict(Id=11, PostTypeId=1, OwnerUserId=404, Tags="|gout|diet|", ClosedDate="2020-02-01", **at(4)),
        dict(Id=12, PostTypeId=2, ParentId=11, Body="PMID: 123", **at(6)),
        dict(Id=13, PostTypeId=5, OwnerUserId=1, Body="PMID: 999", **at(6)),
    ),
    "Comments.xml": xml(dict(PostId=9, UserId=1, **at(7)), dict(PostId=13, UserId=1, **at(7))),
    "Votes.xml": xml(dict(PostId=10, VoteTypeId=5, UserId=2, **at(3, 0)), dict(PostId=10, VoteTypeId=2)),
}
TABLES = {
    "doctors": {
        ("1", "Ana", None, None, "active", True, utc(2020, 1, 1, 12), *NO_PROFILE),
        ("2", None, None, None, "active", True, utc(2020, 1, 2, 12), *NO_PROFILE),
    },
    "questions": {
        ("10", "a < b?", "Is x <y>?\nSee it", "1", False, "published", utc(2020, 1, 3, 12), None),
        ("11", None, None, None, False, "closed", utc(2020, 1, 4, 12), None),
    },
    "question_topics": {("10", "gout"), ("10", "c++"), ("11", "gout"), ("11", "diet")},
    "publications": {(id, None, None, None, None, False) for id in ("doi:10.1000/abc", "pmid:123")},
    "citations": {("10", "doi:10.1000/abc", utc(2020, 1, 3, 12)), ("11", "pmid:123", utc(2020, 1, 6, 12))},
    "activity": {
        ("2", "10", "answer", utc(2020, 1, 5, 12)),
        ("1", "10", "comment", utc(2020, 1, 7, 12)),
        ("2", "10", "save", utc(2020, 1, 3, 12)),
    },
    "answers": {
        ("9", "10", "2", "doi:10.1000/abc.", -2, True, utc(2020, 1, 5, 12)),
        ("12", "11", None, "PMID: 123", 0, False, utc(2020, 1, 6, 12)),
    },
}


def packed(importer, files):
    with py7zr.SevenZipFile(path := importer.scratch / "site.7z", "w") as archive:
        archive.writeall(importer.write(files), "site")
    return path


@pytest.mark.parametrize("is_packed", [False, True])
def test_a_dump_becomes_our_tables(importer, is_packed):
    report = importer.run(packed(importer, DUMP) if is_packed else DUMP)
    assert importer.tables() == TABLES
    assert report.notes == [
        "The dump holds 2 questions and 2 answers.",
        "Kept 1 question with no owner, without an author.",
        "Kept 1 answer with no owner, without an author.",
        "Left out 1 comment on no question of the dump.",
    ]


@pytest.mark.parametrize(
    ("body", "text"),
    [
        ('<a title="INR > 3">Warfarin</a> &amp; <b>aspirin</b>', "Warfarin & aspirin"),
        ("<!-- language: none --><PRE>a < b</PRE>c<br>d", "a < b\nc\nd"),
        ("<div>" * 1000 + "deep é", "deep é"),
    ],
    ids=["attributes", "comments and capitals", "nesting"],
)
def test_a_body_becomes_the_text_that_a_browser_shows(importer, body, text):
    importer.run(DUMP | {"Posts.xml": xml(dict(Id=10, PostTypeId=1, Body=body, **at(3)))})
    assert importer.sql("SELECT body FROM mednet.questions") == [(text,)]


def test_a_later_dump_takes_back_the_text_of_an_answer_that_it_marks_as_deleted(importer):
    importer.run(DUMP)
    importer.run(
        DUMP | {"Posts.xml": DUMP["Posts.xml"].replace('Id="9"', 'Id="9" DeletionDate="2020-02-01"', 1)}
    )
    assert importer.sql("SELECT id FROM mednet.answers") == [("12",)]


def test_deleted_answers_and_planted_posts_are_left_out_and_counted(importer):
    others = xml(
        dict(
            Id=14,
            PostTypeId=2,
            ParentId=10,
            OwnerUserId=1,
            Body="PMID: 7",
            DeletionDate="2020-02-01",
            **at(8),
        ),
        dict(Id=1000000001, PostTypeId=1, OwnerUserId=-1, Tags="|gout|", Body="PMID: 8", **at(8)),
        dict(Id=1000000010, PostTypeId=2, ParentId=1000000001, OwnerUserId=-1, Body="PMID: 9", **at(8)),
    )
    posts = DUMP["Posts.xml"].removesuffix("</rows>") + others.partition("<rows>")[2]
    notes = " ".join(importer.run(DUMP | {"Posts.xml": posts}).notes)
    assert importer.tables() == TABLES
    assert "Left out 1 deleted answer. Left out 2 made-up posts" in notes


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_characters_that_xml_forbids_are_dropped(importer, encoding):
    forbidden = "&#x0E;&#14;&#x0;\x1b\uffff&#xFFFE;&#xD83D;" * 200
    posts = DUMP["Posts.xml"].replace("a &lt; b?", f"&#x61; {forbidden}&lt; b?")
    importer.run(DUMP | {"Posts.xml": posts.replace("utf-8", encoding.removesuffix("-le")).encode(encoding)})
    assert importer.tables() == TABLES
    assert "not well-formed" in importer.refusal(DUMP | {"Posts.xml": posts[:-20]})


def test_a_dump_needs_only_its_posts(importer):
    assert "has no Posts.xml" in importer.refusal({"Users.xml": DUMP["Users.xml"]})
    report = importer.run(folder := importer.write({"posts.xml": DUMP["Posts.xml"]}))
    assert "The dump has no Users.xml." in report.notes
    assert set(importer.sql("SELECT id, name FROM mednet.doctors")) == {
        ("1", None),
        ("2", None),
        ("404", None),
    }
    assert importer.tables()["activity"] == {("2", "10", "answer", utc(2020, 1, 5, 12))}
    importer.run(DUMP)
    importer.run(folder / "posts.xml")
    assert importer.sql("SELECT name FROM mednet.doctors WHERE id = '1'") == [("Ana",)]


def test_a_damaged_dump_is_refused(importer):
    assert "Votes.xml is not well-formed" in importer.refusal(DUMP | {"Votes.xml": DUMP["Votes.xml"][:-20]})
    message = importer.refusal(DUMP | {"Comments.xml": xml(dict(PostId=9, UserId=1, CreationDate="x"))})
    assert message.startswith("Comments.xml, line 3, column occurred_at: 'x'")
    whole = (path := packed(importer, DUMP)).read_bytes()
    for damaged in (b"", b"<html>", whole[:20], whole[:-30], whole[:100] + b"\xff" * 50 + whole[150:]):
        path.write_bytes(damaged)
        assert "site.7z cannot be unpacked" in importer.refusal(path)


def test_an_archive_over_the_limit_is_refused(importer, monkeypatch):
    monkeypatch.setattr(limits, "HARMLESS_BYTES", 10_000)
    assert "unpacks to over" in importer.refusal(packed(importer, DUMP | {"Votes.xml": " " * 1_000_000}))


@pytest.mark.parametrize(
    ("paper", "spellings"),
    {
        "doi:10.1056/nejmoa1": [
            "https://doi.org/10.1056/NEJMoa1",
            '<a href="http://dx.doi.org/10.1056%2FNEJMoa1" rel="x">here</a>',
            "https://www.nejm.org/doi/full/10.1056/NEJMoa1?query=x&amp;y#top",
            "https://onlinelibrary.wiley.com/doi/10.1056/NEJMoa1/abstract;jsessionid=4F",
            "https://link.springer.com/content/pdf/10.1056/NEJMoa1.pdf",
            "<p>(see doi:10.1056/NEJMoa1).</p>",
            "https://link.springer.com/article/10.1056/NEJMoa1/figures/2",
            "https://link.springer.com/article/10.1056/NEJMoa1/fulltext.html",
            "https://www.cochranelibrary.com/cdsr/doi/10.1056/NEJMoa1/full/de",
            "https://onlinelibrary.wiley.com/doi/10.1056/NEJMoa1/references",
        ],
        "doi:10.1016/s0140-6736(20)3-5": ["(https://doi.org/10.1016/S0140-6736(20)3-5)"],
        "doi:10.1002/(sici)1(199)4:4<49::aid-p4>3.0.co;2-p": [
            "doi.org/10.1002/(SICI)1(199)4:4%3C49::AID-P4%3E3.0.CO;2-P",
            "10.1002/(SICI)1(199)4:4&lt;49::AID-P4&gt;3.0.CO;2-P",
        ],
        "doi:10.1101/2020.03.01.12": [
            f"https://www.medrxiv.org/content/10.1101/2020.03.01.12v2.{page}"
            for page in ("full.pdf", "full-text", "abstract", "full.pdf+html", "supplementary-material")
        ],
        "doi:10.1093/jx/abc123": [
            "https://academic.oup.com/jx/article/doi/10.1093/jx/abc123/5551234.",
            "https://academic.oup.com/jx/advance-article-pdf/doi/10.1093/jx/abc123/5551234/abc123.pdf",
            "https://academic.oup.com/jx/article-lookup/doi/10.1093/jx/abc123",
        ],
        "doi:10.1088/1367-2630/12/3/033031": [
            "https://iopscience.iop.org/article/10.1088/1367-2630/12/3/033031/meta"
        ],
        "pmid:123": ["pubmed.ncbi.nlm.nih.gov/123/", "http://www.ncbi.nlm.nih.gov/m/pubmed/123", "PMID 123."],
        "pmc:45": ["www.ncbi.nlm.nih.gov/pmc/articles/PMC45/", "https://pmc.ncbi.nlm.nih.gov/articles/PMC45"],
        "arxiv:1801.00862": [
            "https://arxiv.org/abs/1801.00862v3",
            "arxiv.org/pdf/1801.00862.pdf",
            "arXiv:1801.00862",
            "https://doi.org/10.48550/arXiv.1801.00862",
        ],
        "arxiv:math/0309136": ["https://arxiv.org/abs/math.GT/0309136", "arxiv.org/pdf/math/0309136v1.pdf"],
    }.items(),
)
def test_one_paper_has_one_id(paper, spellings):
    assert [papers_in(text) for text in spellings] == [{paper}] * len(spellings)


def test_other_numbers_and_links_are_no_papers():
    text = "110.1234/5, 10.1234/2 mg, arxiv.org/search/?q=1, ncbi.nlm.nih.gov/pubmed/?term=gout, 1801.00862"
    assert papers_in(text) == set()


def test_a_real_dump(importer):
    report = importer.run(real_data("quantumcomputing.stackexchange.com.7z"))
    tables = importer.tables()
    assert (len(tables["doctors"]), len(tables["questions"])) == (3460, 612)
    assert sum(kind == "answer" for _, _, kind, _ in tables["activity"]) == 1060 - 1
    assert "Kept 1 answer with no owner, without an author." in report.notes
    assert len(tables["citations"]) > 700
