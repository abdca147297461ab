"""The page, in real Chromium."""

import csv
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from mednet.analysis.atlas.build import Embeddings, build_atlas
from mednet.analysis.atlas.page.render import render
from mednet.analysis.atlas.site_graph import site_graph
from mednet.gnn.coembedding.fit import MapConfig, SideMap
from mednet.gnn.coembedding.links import link_matrix
from mednet.gnn.data.relations import VIEWED
from support.phones import as_phone, cut_off, scrolled_by_swipe
from support.planted import SPECIALTIES, TOPICS, planted_snapshot
from support.programs import chromium_page

MARKUP = '=1+1 </script><img src="http://localhost:9/x" onerror="window.ran=1">, $$x$$ @y'
DIMMED = "#d5d9e0"
TITLES = {
    "q0": "Heart failure and Crohn’s",
    "q1": "Relapsed ALL after 5-FU/LV",
    "q2": "Do all of them need it?",
    "q3": "A small allergy in Sjögren's with hepatitis B",
    "q4": "心不全の治療",
}


@pytest.fixture(scope="module")
def snapshot():
    plain = planted_snapshot(title=MARKUP + " {topic} {number}")
    topics = pd.DataFrame(index=[f"<i>{topic}</i>" for topic in TOPICS])
    questions = plain.questions.copy()
    questions.loc[list(TITLES), "title"] += [f" {title}" for title in TITLES.values()]
    doctors = plain.doctors.assign(subspecialty=np.where(np.arange(122) < 14, "Heart Failure", ""))
    doctors = doctors.rename(index={"d100": "Q3", "d101": "q59"})  # a cluster's id, and a question's
    return replace(plain, nodes={"doctor": doctors, "question": questions, "topic": topics})


@pytest.fixture(scope="module")
def atlas(snapshot):
    rng = np.random.default_rng(0)
    vectors = {
        f"{kind}s": pd.DataFrame(rng.normal(size=(len(nodes), 4)), index=nodes.index)
        for kind, nodes in snapshot.nodes.items()
    }
    return build_atlas(
        site_graph(snapshot, "view").mappable(1), MapConfig(rounds=2), Embeddings("own", vectors)
    )


@pytest.fixture(scope="module")
def tab():
    with chromium_page() as page:
        yield page


@pytest.fixture
def watched(tab):
    yield tab
    assert (tab.errors, tab.outside, tab.evaluate("window.ran")) == ([], [], None)


@pytest.fixture
def page(watched, atlas, tmp_path):
    if watched.url == "about:blank":
        show(watched, atlas, tmp_path)
    watched.evaluate("for (const { plot } of Object.values(atlas.maps)) plot.reset.emit()")
    watched.evaluate("atlas.select(); scrollTo(0, 0)")
    return watched


def show(page, atlas, folder):
    (folder / "atlas.html").write_text(render(atlas, "a test"), encoding="utf-8")
    page.goto((folder / "atlas.html").as_uri())
    page.wait_for_selector("body[data-ready]")


def drawn(page, side, column):
    return np.array(
        page.evaluate(f"[...Bokeh.documents[0].get_model_by_name('{side}-points').data.{column}]")
    )


def pixel(page, side, point):
    return page.evaluate(
        """([side, x, y]) => {
            const view = Bokeh.index.find_one(Bokeh.documents[0].get_model_by_name(side));
            const box = view.el.getBoundingClientRect();
            return [box.x + view.frame.x_scale.compute(x), box.y + view.frame.y_scale.compute(y)];
        }""",
        [side, *map(float, point)],
    )


def lasso(page, side, low, high):
    corners = [pixel(page, side, corner) for corner in (low, (low[0], high[1]), high, (high[0], low[1]))]
    page.mouse.move(*corners[0])
    page.mouse.down()
    for corner in corners[1:]:
        page.mouse.move(*corner, steps=2)
    page.mouse.up()


def downloaded(page, side):
    with page.expect_download() as download:
        page.locator(f"#{side}-selection button").click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_clusters_are_named_and_ranked_by_unmet_demand(atlas):
    assert {cluster.name for cluster in atlas.rows.clusters} == set(SPECIALTIES)
    needs = [
        (atlas.columns.clusters[need.cluster].name, need.answerers, need.unanswered) for need in atlas.needs
    ]
    assert needs == [("<i>brain</i>", 1, 19), ("<i>cancer</i>", 5, 15), ("<i>heart</i>", 10, 10)]
    assert atlas.flows.share.max(axis=1).min() > 0.9


def test_the_page_gives_the_verdict_and_what_was_left_out(page):
    expect(page.locator("#verdict")).to_contain_text("The communities are real")
    expect(page.locator("#facts")).to_contain_text("Left out: 2 doctors with no views")
    expect(page.locator("#scores tr")).to_contain_text(["Held out", "Co-embedding", "SVD", "shuffled"])
    expect(page.locator("#demand tr").nth(1)).to_contain_text("<i>brain</i>")
    expect(page.locator("#heat-map td[title]")).to_have_count(9)


def test_the_controls_move_and_resize_the_points(page, atlas):
    rounds, size = page.get_by_role("slider").all()
    colours, sizes = drawn(page, "rows", "colour"), drawn(page, "rows", "size")
    for key, frame in (("ArrowLeft", 1), ("ArrowLeft", 0), ("End", 2)):
        rounds.press(key)
        assert np.allclose(drawn(page, "rows", "x"), atlas.rows.map.frames[frame, :, 0], atol=0.005)
        assert np.allclose(drawn(page, "columns", "y"), atlas.columns.map.frames[frame, :, 1], atol=0.005)
    assert (drawn(page, "rows", "colour") == colours).all()
    size.press("ArrowRight")
    assert (drawn(page, "rows", "size") > sizes).all()
    page.get_by_role("button", name="Model's embeddings").click()
    assert np.allclose(drawn(page, "rows", "x"), atlas.rows.model_map[:, 0], atol=0.005)
    page.get_by_role("button", name="Co-embedding").click()


def test_a_lasso_lists_its_doctors_and_lights_up_their_questions(page, atlas, snapshot):
    points = atlas.rows.map.frames[-1, ::3]
    lasso(page, "rows", points.min(axis=0) - 0.02, points.max(axis=0) + 0.02)
    expect(page.locator("#rows-selection p")).to_have_text("40 of the doctors selected")
    assert {row["id"] for row in downloaded(page, "rows")} == {f"d{n}" for n in range(0, 120, 3)}
    readers = snapshot.matrix(VIEWED)[::3].sum(axis=0)
    linked = downloaded(page, "columns")
    assert {row["id"]: int(row["with selection"]) for row in linked} == {
        f"q{n}": count for n, count in enumerate(readers) if count
    }
    assert linked[0]["title"].startswith(f"'{MARKUP}")
    assert lit(page, "columns") == len(linked)


def test_search_and_cluster_buttons_select(page):
    box, status = page.get_by_placeholder("Search"), page.locator("#rows-selection p")
    for text, found in (
        ("d1", "1 of the doctors selected"),
        ("ONCOL", "40 of"),
        ("zebra", "Nothing matches"),
    ):
        box.fill(text)
        expect(status).to_contain_text(found)
    page.locator("#rows-profiles .chip", has_text="Neurology").click()
    expect(page.locator("#rows-selection td:nth-child(2)")).to_have_text(["Neurology"] * 40)


def search(page, text):
    """What is then selected: the noun and its ids."""
    # At once, without the pause that follows typing.
    page.evaluate("text => (clearTimeout(atlas.typing), atlas.find(atlas.box.value = text))", text)
    return selected(page)


def selected(page):
    found = page.evaluate(
        """[...document.querySelectorAll(".selection")]
            .filter((list) => list.querySelector("p").textContent.endsWith(" selected"))
            .map((list) => [list.id, [...list.querySelectorAll("td:first-child")].map((td) => td.innerText)])
        """
    )
    return {list.removesuffix("-selection"): set(ids) for list, ids in found}


def test_a_search_finds_questions_and_their_readers_and_offers_the_doctors_that_match(page, snapshot):
    assert search(page, "heart failure") == {"columns": {"q0"}}
    readers = snapshot.matrix(VIEWED)[:, [0]].nnz
    expect(page.locator("#rows-selection p")).to_have_text(
        f"{readers} of the doctors linked to the selection"
    )
    page.get_by_role("button", name="doctors with these words (14)").click()
    assert selected(page) == {"rows": {f"d{n}" for n in range(14)}}


def test_an_id_means_its_cluster_or_its_node_and_a_clash_offers_both(page, atlas):
    def cluster(index):
        return {"columns": {id for id, _, _ in atlas.columns.members(index)}}

    assert search(page, "Q2") == cluster(1)
    assert search(page, "q2") == {"columns": {"q2"}}
    assert search(page, "Q5") == {"columns": {"q5"}}  # there are three clusters
    assert search(page, "Q3") == cluster(2)
    page.get_by_role("button", name="doctors with this id").click()
    assert selected(page) == {"rows": {"Q3"}}
    assert search(page, "q59") == {"columns": {"q59"}}
    page.get_by_role("button", name="doctors with this id").click()
    assert selected(page) == {"rows": {"q59"}}


def test_a_cluster_is_found_by_its_name_however_it_is_written_and_by_keyboard(page, atlas):
    [(index, heart)] = [each for each in enumerate(atlas.columns.clusters) if each[1].name == "<i>heart</i>"]
    members = {"columns": {id for id, _, _ in atlas.columns.members(index)}}
    for text in (heart.name, "I HÉART I", f"{heart.id} {heart.name}", f"{heart.id.lower()} hear"):
        assert search(page, text) == members
        expect(page.locator("#meanings button").first).to_have_text(
            f"{heart.id} {heart.name} (20)", timeout=5000
        )

    page.get_by_placeholder("Search").clear()
    page.keyboard.type("heart")
    page.keyboard.press("Enter")
    offered = page.locator("#meanings button").all_text_contents()
    assert offered[0].startswith("questions with these words") and offered[-1].startswith(heart.id)
    for key in ["Tab"] * len(offered) + ["Enter"]:
        page.keyboard.press(key)
    assert page.locator("#meanings [aria-pressed=true]").text_content() == offered[-1]
    assert selected(page) == members


def view(page, side, **ranges):
    """The start and end of each axis, after setting any `ranges`."""
    return page.evaluate(
        """([side, ranges]) => ["x", "y"].map((axis) => {
            const range = Bokeh.documents[0].get_model_by_name(side)[`${axis}_range`];
            if (ranges[axis]) range.setv({ start: ranges[axis][0], end: ranges[axis][1] });
            return [range.start, range.end];
        })""",
        [side, ranges],
    )


def lit(page, side):
    return np.sum(drawn(page, side, "colour") != DIMMED)


def test_a_zoomed_map_moves_to_a_result_and_zooms_out_only_if_it_must(page, atlas, snapshot):
    whole, points = view(page, "columns"), atlas.columns.map.frames[-1].astype(float)
    near, far = points[0], np.linalg.norm(points - points[0], axis=1).argmax()
    zoomed = view(page, "columns", x=[near[0] - 0.02, near[0] + 0.02], y=[near[1] - 0.02, near[1] + 0.02])
    search(page, "q0")
    assert view(page, "columns") == zoomed

    view(page, "rows", x=[-0.05, -0.04])
    search(page, f"q{far}")
    assert (lit(page, "columns"), lit(page, "rows")) == (1, snapshot.matrix(VIEWED)[:, [far]].nnz)
    assert np.allclose(np.diff(view(page, "columns")), 0.04)
    page.get_by_role("slider").first.press("Home")
    assert lit(page, "columns") == 1
    page.get_by_role("slider").first.press("End")
    page.locator("#columns-profiles .chip").first.dispatch_event("click")
    assert lit(page, "columns") == 20

    for reset in page.get_by_title("Reset").all():
        reset.dispatch_event("keydown", {"key": "Enter"})
    assert view(page, "rows") == view(page, "columns") == whole


def covered(page):
    """How many lit points lie under a label, and how many labels there are, as Bokeh has painted them."""
    return page.evaluate(
        """async (dimmed) => {
            let [covered, shown] = [0, 0];
            for (const side of ["rows", "columns"]) {
                const plot = Bokeh.index.find_one(Bokeh.documents[0].get_model_by_name(side));
                await new Promise(requestAnimationFrame); // Bokeh may never resolve `plot.ready`
                plot.repaint();
                const [points, labels] = plot.model.renderers.map((each) => Bokeh.index.find_one(each).glyph);
                const { colour, size } = plot.model.renderers[0].data_source.data;
                const isUnder = (point) => [...labels.sx].some((x, label) =>
                    2 * Math.abs(x - points.sx[point]) < labels.swidth[label] + size[point] &&
                    2 * Math.abs(labels.sy[label] - points.sy[point]) < labels.sheight[label] + size[point]);
                covered += colour.filter((each, point) => each !== dimmed && isUnder(point)).length;
                shown += labels.sx.length;
            }
            return [covered, shown];
        }""",
        DIMMED,
    )


def test_labels_make_way_for_lit_points(page):
    page.get_by_role("button", name="Model's embeddings").click()  # where the clusters are mixed
    for text in ("Q1", "D2", "q7"):
        search(page, text)
        points, labels = covered(page)
        assert points == 0 and labels >= 3, text
    page.get_by_role("button", name="Co-embedding").click()


def test_a_search_matches_whole_words_however_they_are_written(page):
    wanted = {
        "ALL": {"q1"},
        "all": {"q1", "q2"},
        "mall": None,
        "hepatitis b": {"q3"},
        "hepatitis A": None,
        "ALLERG": {"q3"},
        "crohn": {"q0"},
        "Crohn's": {"q0"},
        "sjogren’s": {"q3"},
        "Sjøgren": {"q3"},
        "(5-fu / lv": {"q1"},
        "心不全": {"q4"},
        ".*": None,
    }
    assert {text: search(page, text).get("columns") for text in wanted} == wanted


def test_any_other_selection_empties_the_search_box(page, atlas):
    point = atlas.rows.map.frames[-1, 0]
    for select in (
        lambda: lasso(page, "rows", point - 0.02, point + 0.02),
        lambda: page.mouse.click(*pixel(page, "rows", point)),
        page.get_by_title("Reset").first.click,
        lambda: page.locator(".chip").first.dispatch_event("click"),
    ):
        search(page, "heart failure")
        select()
        expect(page.get_by_placeholder("Search")).to_have_value("", timeout=5000)
        expect(page.get_by_role("button", name="with these words")).to_have_count(0)


def test_titles_are_shown_whole(page):
    search(page, "q0")
    texts = page.locator(".selection td, .profile li, .profile .chip span")
    assert texts.evaluate_all("all => all.filter((each) => each.scrollWidth > each.clientWidth).length") == 0


def test_markup_in_titles_and_topics_shows_as_text(page, atlas):
    point = pixel(page, "columns", atlas.columns.map.frames[-1, 0])
    page.mouse.move(*point, steps=2)
    expect(page.locator(".bk-tooltip-content").first).to_contain_text(MARKUP)
    page.mouse.click(*point)
    expect(page.locator("#columns-selection td").nth(1)).to_contain_text(MARKUP)
    expect(page.locator("#columns-profiles li").first).to_contain_text(MARKUP)
    expect(page.locator("img")).to_have_count(0)


def test_on_a_phone_all_is_in_view_a_swipe_scrolls_and_the_lasso_can_be_turned_on(page):
    with as_phone(page) as touch:
        page.reload()
        page.wait_for_selector("body[data-ready]")
        search(page, "heart failure")
        maps = page.locator(".bk-Figure").all()
        widths = [each.bounding_box()["width"] for each in (page.get_by_placeholder("Search"), *maps)]
        assert len(widths) == 3 and min(widths) > 300 and cut_off(page) == []
        assert min(scrolled_by_swipe(page, touch, each) for each in maps) > 50
        assert selected(page) == {"columns": {"q0"}} and covered(page)[0] == 0

        page.get_by_title("Lasso Select").first.dispatch_event("keydown", {"key": "Enter"})
        maps[0].evaluate("map => map.scrollIntoView()")
        corners = [(-0.02, -0.02), (-0.02, 0.5), (-0.02, 1.02), (1.02, 1.02), (1.02, -0.02)]
        touch([pixel(page, "rows", corner) for corner in corners])
        expect(page.locator("#rows-selection p")).to_have_text("120 of the doctors selected")

        page.get_by_placeholder("Search").fill("q7")
        page.keyboard.press("Enter")
        expect(maps[1]).to_be_in_viewport(ratio=0.99, timeout=5000)
    page.goto("about:blank")


def test_a_large_side_draws_a_sample_but_selects_from_all(watched, atlas, tmp_path):
    page, count, rng = watched, 40_000, np.random.default_rng(0)
    nodes, frames = np.arange(count), rng.random((3, count, 2))
    frames[..., 0] = 0.4 * frames[..., 0] + 0.6 * (nodes % 4 == 0)
    side = replace(atlas.rows.side, facts=pd.DataFrame({"id": nodes.astype(str)}))
    graph = replace(atlas.graph, rows=side, links=link_matrix(nodes, nodes % 60, (count, 60)))
    rows = replace(atlas.rows, side=side, map=SideMap(frames, nodes % 3))
    show(page, replace(atlas, graph=graph, rows=rows), tmp_path)
    points = page.evaluate("Bokeh.documents[0].get_model_by_name('rows-points').data.x.length")
    assert points == pytest.approx(30_000, rel=0.02)
    lasso(page, "rows", (0.5, -0.015), (1.02, 1.02))
    expect(page.locator("#rows-selection p")).to_contain_text("10,000 of the doctors selected")
    assert len(downloaded(page, "rows")) == 10_000
    page.goto("about:blank")
