import numpy as np
import pandas as pd
import pytest

from mednet.etl.errors import EtlError
from mednet.etl.synthetic import generate
from mednet.etl.synthetic.draws import Pools, Size


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.csv")}


@pytest.fixture(scope="module", params=[(0.002, 1), (0.005, 2)])
def made(request, tmp_path_factory):
    generate(folder := tmp_path_factory.mktemp("site"), *request.param)
    tables = {path.stem: pd.read_csv(path) for path in folder.glob("*.csv")}
    for table in tables.values():
        for column in table.filter(regex="_at$"):
            table[column] = pd.to_datetime(table[column])
    tables["events"] = (
        tables["activity"]
        .join(tables["questions"].set_index("id"), on="question_id")
        .join(tables["doctors"].set_index("id").joined_at, on="doctor_id")
    )
    return tables


def test_the_seed_decides_everything(tmp_path):
    for name, seed in {"one": 1, "again": 1, "other": 2}.items():
        generate(tmp_path / name, 0.0005, seed)
    assert contents(tmp_path / "one") == contents(tmp_path / "again") != contents(tmp_path / "other")


def test_closed_questions_are_met_only_by_members_and_change_nothing_else(tmp_path):
    generate(tmp_path, 0.0005, 1, closed_share=0.2)
    closed = contents(tmp_path)
    questions, activity, groups = (
        pd.read_csv(tmp_path / f"{name}.csv") for name in ("questions", "activity", "doctor_groups")
    )
    audiences = questions.set_index("id")["audience"].dropna()
    assert 0.1 < len(audiences) / len(questions) < 0.3 and audiences.nunique() > 2
    asked = questions[["author_id", "id"]].to_numpy()
    pairs = [*asked, *activity[["doctor_id", "question_id"]].to_numpy()]
    assert {(doctor, audiences[id]) for doctor, id in pairs if id in audiences} == set(
        map(tuple, groups.to_numpy())
    )

    generate(tmp_path, 0.0005, 1)
    assert {name for name, _ in closed.items() ^ contents(tmp_path).items()} == {
        "questions.csv",
        "doctor_groups.csv",
    }
    assert pd.read_csv(tmp_path / "questions.csv").equals(questions.drop(columns="audience"))
    assert not (tmp_path / "doctor_groups.csv").exists()


def test_scale_one_has_the_promised_size():
    size = Size.at(1)
    assert (size.doctors, size.questions, size.publications) == (254_000, 20_000, 1_000_000)


def test_things_happen_in_a_possible_order(made):
    events = made["events"]
    assert (events.occurred_at >= events[["created_at", "joined_at"]].max(axis=1)).all()
    assert events.occurred_at.max() <= pd.Timestamp("2026-06-01", tz="UTC")
    assert not (events.status == "draft").any()
    cited = made["citations"].join(made["publications"].set_index("id"), on="publication_id")
    assert (cited.published_at <= cited.cited_at).all()


def test_answers_comments_and_saves_follow_a_view(made):
    first = made["events"].groupby(["doctor_id", "question_id", "kind"]).occurred_at.min().unstack()
    for kind in ("answer", "comment", "save"):
        acted = first.dropna(subset=kind)
        assert (acted["view"] <= acted[kind]).all()


def test_activity_is_heavy_tailed_and_fades(made):
    events = made["events"]
    per_doctor = events.doctor_id.value_counts().reindex(made["doctors"].id, fill_value=0)
    assert per_doctor.nlargest(len(per_doctor) // 10).sum() > 0.3 * len(events)
    assert (per_doctor == 0).mean() > 0.1
    age = (events.occurred_at - events.created_at).dt.days
    assert (age < 7).mean() > 0.5
    assert (age > 30).mean() > 0.03


def test_a_small_site_has_every_kind_of_row(made):
    doctors, questions = made["doctors"], made["questions"]
    assert set(made["activity"].kind) == {"view", "answer", "comment", "save", "dismiss"}
    assert set(questions.status) == {"published", "closed", "draft", "removed"}
    assert set(questions.is_anonymous) == set(doctors.routable) == {True, False}
    assert "deactivated" in set(doctors.status)
    assert (doctors.joined_at > questions.created_at.max() - pd.Timedelta(days=14)).any()
    assert questions.title.nunique() > 0.9 * len(questions) > 200
    assert made["publications"].id.str.startswith("synthetic:").all()


def test_an_abstract_is_about_what_its_title_names(made):
    papers = made["publications"]
    for paper in papers.itertuples():
        for keyword in paper.keywords.split("; ")[:2]:
            assert keyword in paper.title
            assert keyword in paper.abstract
    words = papers.abstract.str.split()
    assert 170 < words.str.len().mean() < 230
    assert (words.explode().value_counts() == 1).sum() > len(papers) / 2
    assert 0 < papers.is_retracted.mean() < 0.005


def test_profiles_agree_with_what_doctors_wrote(made):
    doctors = made["doctors"].set_index("id")
    wrote = made["publication_authors"].join(made["publications"].set_index("id"), on="publication_id")
    counts = wrote.doctor_id.value_counts()
    assert counts[doctors.index[doctors.is_expert]].min() > counts.quantile(0.9)
    assert 0.02 < doctors.about.notna().mean() < 0.08
    described = wrote.join(doctors.about, on="doctor_id").dropna(subset="about")
    assert np.mean([row.keywords.split("; ")[0] in row.about for row in described.itertuples()]) > 0.6


def test_pools_draw_members_of_the_group_by_weight():
    pools = Pools(np.array([1, 0, 1, 1]), np.array([1.0, 5.0, 0.0, 3.0]))
    drawn = pools.draw(np.random.default_rng(0), np.tile([0, 1], 4000))
    assert np.bincount(drawn) / 4000 == pytest.approx([0.25, 1, 0, 0.75], abs=0.03)


def test_only_generated_tables_are_replaced(tmp_path):
    generate(tmp_path / "made", 0.0005, 0)
    generate(tmp_path / "made", 0.0005, 1)
    (tmp_path / "doctors.csv").write_text("id\nmine\n")
    with pytest.raises(EtlError, match="were not generated"):
        generate(tmp_path, 0.0005, 0)
    assert (tmp_path / "doctors.csv").read_text() == "id\nmine\n"


@pytest.mark.parametrize("scale", [0, -1, float("nan"), 1000])
def test_an_impossible_scale_is_refused(tmp_path, scale):
    with pytest.raises(EtlError, match="out of range"):
        generate(tmp_path, scale, 0)
