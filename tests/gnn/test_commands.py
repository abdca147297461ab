"""`train`, `evaluate` and `study`, as a user runs them. None needs a server."""

import io
import json
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
import torch
from lxml import html

from mednet.gnn.data.relations import DAY, VIEWED
from mednet.gnn.data.storage import write_snapshot
from mednet.gnn.lifecycle.storage import load_model
from mednet.gnn.reports import page as report
from mednet.gnn.study.comparison import BASELINES, COSTLY_BASELINES
from mednet.gnn.study.variants import HEADLINE
from mednet.store.encoders import encoder_folder, fetch_encoder
from mednet.store.settings import Settings
from support.homes import run_in_process as mednet
from support.manual import blocks
from support.models import busy_site, take_few_steps
from support.phones import as_phone, cut_off, scrolled_by_swipe
from support.programs import chromium_page

SMALL = "--set", "width=8", "--set", "epochs=1"
MARKUP = "</td><script>alert(1)</script>"


@pytest.fixture
def snapshot(tmp_path):
    return write_site(tmp_path)


def write_site(folder):
    site = busy_site()
    nodes = {
        "doctor": site.doctors.assign(specialty=MARKUP),
        "question": site.questions.assign(keywords="ct"),
    }
    write_snapshot(replace(site, nodes={**site.nodes, **nodes}), folder / "snap")
    return folder / "snap"


def write_no_page(monkeypatch):
    """Bokeh takes seconds over each."""
    monkeypatch.setattr(report, "write_report", lambda folder, *_, **__: folder)


def test_train_takes_the_command_line_over_the_file_and_saves_a_calibrated_model(snapshot, tmp_path):
    (tmp_path / "rgcn.toml").write_text('width = 32\nobjective = "edge-type"\n')

    done = mednet(
        "train", snapshot, "--model=rgcn", "--config", tmp_path / "rgcn.toml", *SMALL, "--format=json"
    )

    trained = load_model(snapshot / "model")
    assert (trained.model.config.width, trained.model.config.objective) == (8, "edge-type")
    assert trained.data_until == busy_site().now and "view" in trained.calibration.curves
    assert {"task", "ndcg", "popularity precision"} <= set(json.loads(done.stdout)[0])
    assert "backend native" in done.stderr


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory):
    """What `evaluate` printed, and its folder. One model goes by the long path of its folder."""
    snapshot = write_site(tmp_path_factory.mktemp("evaluated"))
    mednet("train", snapshot, "--model=popularity")
    (snapshot / "small.toml").write_text("width = 8\nepochs = 1\n")
    models = "--model=sage-two-stage", "--config", snapshot / "small.toml", "--from", snapshot / "model"
    done = mednet("evaluate", snapshot, *models, "--windows=2", "--visits=4", "--format", "csv")
    return pd.read_csv(io.StringIO(done.stdout)), snapshot / "evaluation"


def test_evaluate_prints_the_baselines_beside_the_model_and_writes_a_report(evaluated):
    printed, folder = evaluated

    rows = printed.query("task == 'view'").set_index("model")
    assert set(rows.index) == {"sage-two-stage", str(folder.with_name("model")), *BASELINES}
    assert ((rows["ndcg_low"] <= rows["ndcg"]) & (rows["ndcg"] <= rows["ndcg_high"])).all()
    page = html.parse(folder / "report.html")
    assert {"Reliability", "Loss curves", "Precision and recall"} <= set(page.xpath("//h2/text()"))
    assert f"specialty: {MARKUP}" in page.xpath("//td/text()")
    assert not page.xpath("//*[@src] | //link[@rel='stylesheet']")


def test_evaluate_judges_the_same_visits_for_all_but_the_costly_baselines(evaluated):
    printed, folder = evaluated

    rows = printed.query("task == 'visit'")
    assert set(printed["model"]) - set(rows["model"]) == set(COSTLY_BASELINES)
    assert rows["cases"].nunique() == 1 and rows["cases"].min() >= 4 and set(rows["k"]) == {20}
    assert "visit" in pd.read_csv(folder / "standings.csv")["task"].tolist()
    assert "Visits were judged in 4 of their hours" in html.parse(folder / "report.html").findtext(".//p")


@pytest.mark.parametrize(
    ("option", "judged"), [("--visits=1", {"newest", "ease"}), ("--visits=0", set()), ("--split=pair", set())]
)
def test_a_named_baseline_is_judged_on_visits_if_any_are(snapshot, monkeypatch, option, judged):
    write_no_page(monkeypatch)
    words = "--model=newest", "--baseline=ease", "--windows=1", "--format=csv"

    printed = pd.read_csv(io.StringIO(mednet("evaluate", snapshot, *words, option).stdout))

    assert set(printed.query("task == 'visit'")["model"]) == judged


def test_the_report_says_which_models_were_judged_and_whether_they_won(evaluated):
    printed, folder = evaluated
    page, saved = html.parse(folder / "report.html"), folder.with_name("model")

    assert page.findtext(".//h1") == f"Evaluation of sage-two-stage and {saved}"
    assert "sage-two-stage ran with width=8, epochs=1." in page.findtext(".//p")
    assert f"{saved} is a saved popularity; it has seen held-out events" in page.findtext(".//p")
    best = printed[printed["model"].isin(BASELINES)].query("task == 'view'").iloc[0]
    said = [" ".join(each.text_content().split()) for each in page.xpath("//*[@id='standings']/li")]
    [lost] = [each for each in said if each.startswith(f"view: {saved} ")]
    assert f"lost to {best['model']}" in lost and f"against {best['ndcg']:.4f}" in lost
    assert len(said) == 2 * printed["task"].nunique()


def test_on_a_phone_the_report_shows_whole_plots_with_every_decile_and_a_swipe_scrolls(evaluated):
    _, folder = evaluated
    deciles = pd.read_csv(folder / "reliability.csv").query("model not in @BASELINES")
    with chromium_page() as page, as_phone(page) as touch:
        page.goto((folder / "report.html").as_uri())
        page.wait_for_function("Bokeh.documents[0]?.is_idle")
        plots = page.locator(".bk-Figure").all()

        assert cut_off(page) == [] and min(plot.bounding_box()["width"] for plot in plots) > 300
        assert min(scrolled_by_swipe(page, touch, plot) for plot in (plots[0], plots[-2])) > 50
        drawn = page.evaluate(
            """[...Bokeh.documents[0].all_models].filter((model) => model.data?.events)
                .flatMap(({ data }) => [...data.events].map((events, row) => [events, data.top[row] ** 2]))"""
        )
        assert sorted(events for events, _ in drawn) == sorted(deciles["events"])
        assert 0 in deciles["events"].to_numpy() and all(top >= events for events, top in drawn)
        assert page.locator("table:has(th:text('expected')) tr").count() == 1 + len(deciles)
        verdicts = pd.read_csv(folder / "calibration.csv")
        assert len(verdicts) == deciles.groupby(["task", "model"]).ngroups
        assert page.locator("#calibration mark").all_inner_texts() == verdicts["verdict"].tolist()
        assert "too little data" in page.locator("#calibration li", has_text="experts").first.inner_text()
        assert (page.errors, page.outside) == ([], [])


def test_a_saved_model_is_judged_only_on_events_that_it_has_not_seen(snapshot, tmp_path, monkeypatch):
    write_no_page(monkeypatch)
    write_snapshot(busy_site().until(busy_site().now - 30 * DAY), tmp_path / "earlier")
    for source in (snapshot, tmp_path / "earlier"):
        mednet("train", source, "--model", "item-knn")

    def warnings(model, *words):
        rivals = "--baseline=popularity", "--visits=0"
        return mednet("evaluate", snapshot, "--from", model / "model", *rivals, *words).stderr

    assert "has seen held-out events" in warnings(snapshot)
    assert "has seen held-out events" in warnings(tmp_path / "earlier", "--split", "pair")
    assert "has seen held-out events" not in warnings(tmp_path / "earlier")


def test_a_study_marks_every_outcome_and_resumes(snapshot, monkeypatch):
    [example] = blocks(Path(__file__).parents[2] / "docs/study.md", "sh")
    monkeypatch.chdir(snapshot.parent)
    words = *example.split()[1:], *SMALL, "--set=answer_epochs=1", "--seeds=1", "--windows=1", "--format=csv"
    first = mednet(*words)
    shutil.rmtree(snapshot / "study" / "runs" / "single-stage-seed-0")
    write_no_page(monkeypatch)

    again = mednet(*words)

    outcomes = pd.read_csv(snapshot / "study" / "outcomes.csv").set_index("outcome")["verdict"]
    assert set(outcomes) <= {"seen", "not seen", "within noise"}
    assert outcomes["Views improve after it, when frozen"] == "not seen"
    assert first.stderr.count("Running ") == 19 and again.stderr.count("Running ") == 1
    assert again.stdout == first.stdout
    page = html.parse(snapshot / "study" / "report.html")
    assert page.xpath("//span[@class='verdict']/text()") == outcomes.tolist()
    assert "were not checked" in page.findtext(".//*[@id='calibration']/li")
    assert set(page.xpath("//*[@id='standings']/li/b/text()")) == {each.label for each in HEADLINE}
    assert mednet(*words, "--set", "margin=0.1").stderr.count("Running ") == 2


def test_a_study_says_what_a_site_without_answers_or_text_cannot_test(tmp_path):
    site = busy_site()
    nodes = {"doctor": site.doctors, "question": site.questions[["created_at"]]}
    write_snapshot(site.of(nodes, {VIEWED: site.edges[VIEWED]}), tmp_path)

    (tmp_path / "small.toml").write_text("width = 8\nepochs = 1\n")
    options = "--seeds=1", "--seed=3", "--split=pair", "--horizon-days=30", "--device=cpu", "--format=csv"

    done = mednet("study", tmp_path, "--config", tmp_path / "small.toml", "--out", tmp_path / "out", *options)

    assert (tmp_path / "out" / "runs" / "single-stage-seed-3").is_dir()
    untested = pd.read_csv(io.StringIO(done.stdout)).query("verdict == 'not testable'")
    assert untested["experiment"].value_counts().to_dict() == {
        "Keywords": 2,
        "Answer stage": 2,
        "One stage or two": 3,
    }


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train --model sage", "choose hybrid, sage-two-stage"),
        ("train --model rgcn --set depth=2", "its settings are: layers, width"),
        ("train --model rgcn --set dropout=1", "dropout=1"),
        ("train --model rgcn --set decoder=linear", "set objective=edge-type"),
        ("train --model rgcn --set learning_rate=1e20 --set width=8", "not finite"),
        ("train --model ease --set ridge=[]", "ridge"),
        ("train --config missing.toml", "missing.toml"),
        ("train --device tpu", "choose auto, cpu or cuda"),
        ("evaluate --from nowhere", "nowhere is not a model"),
        ("evaluate --horizon-days 1e-12", "raise --horizon-days"),
        ("study --set depth=2", "theirs are: layers, width"),
    ],
)
def test_bad_input_ends_in_one_line(snapshot, words, message):
    command, *options = words.split()
    done = mednet(command, snapshot, *options, code=1)
    assert message in done.stderr.splitlines()[-1] and "Traceback" not in done.stderr


def test_settings_that_are_nested_too_deeply_end_in_one_line(snapshot):
    deep = f"width={'[' * 5000}{']' * 5000}"
    (snapshot / "deep.toml").write_text(deep)
    for option in (f"--config={snapshot / 'deep.toml'}", f"--set={deep}"):
        assert "Traceback" not in mednet("train", snapshot, "--model=rgcn", option, code=1).stderr


@pytest.mark.parametrize("command", ["train", "evaluate", "study"])
def test_a_damaged_snapshot_is_refused_by_name(snapshot, command):
    (snapshot / "doctor.parquet").write_bytes(b"half")
    assert "doctor.parquet is missing or damaged" in mednet(command, snapshot, code=1).stderr


def test_cuda_without_a_gpu_is_an_error(snapshot, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setenv("MEDNET_DEVICE", "cuda")
    assert "finds no GPU" in mednet("train", snapshot, "--model", "popularity", code=1).stderr


def test_a_machine_without_a_site_trains_and_scores_with_the_encoder_in_a_folder(
    snapshot, monkeypatch, tmp_path
):
    take_few_steps(monkeypatch)
    settings = Settings(text_encoder=None)
    fetch_encoder(settings)
    encoder = "--encoder", encoder_folder(settings)
    stored = "--from", snapshot / "model"

    lacking = mednet("train", snapshot, "--encoder", tmp_path, code=1)
    mednet("train", snapshot, "--set=cuts=4", "--set=epochs=1", *encoder)
    with_it = mednet("score", snapshot, *stored, "--out", tmp_path / "with", *encoder)
    without = mednet("score", snapshot, *stored, "--out", tmp_path / "without")

    assert "does not hold the encoder" in lacking.stderr
    assert "words alone" in without.stderr and "words alone" not in with_it.stderr
    assert not pd.read_parquet(tmp_path / "with").equals(pd.read_parquet(tmp_path / "without"))
