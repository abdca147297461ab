"""What the console offers and says while jobs run, and after them."""

from playwright.sync_api import expect

from mednet.store.experiments import latest_experiment
from mednet.store.releases import live_release
from support.console import follow, go, look, once_there, press, when_ended
from support.phones import as_phone
from support.rows import sql
from support.sites import load_tiny, quick_settings

MOODY = "support.sites:Moody"


def offered(page):
    return page.locator("main button").all_inner_texts()


def confirm(page, name):
    press(page, name)
    return press(page, "Yes, ")


def test_from_an_empty_site_through_a_refusal_an_experiment_and_a_rollback(
    page, site, jobs, mednet, monkeypatch, tmp_path
):
    monkeypatch.setenv("MEDNET_VIEW_LIST_SIZE", "2")
    monkeypatch.setenv("MEDNET_ANSWER_LIST_SIZE", "2")
    step = page.locator("#steps [aria-current]")
    go(page, "Overview")
    expect(step).to_contain_text("mednet import")
    assert page.locator(".banner.bad").count() == 0 and "mednet import" in mednet("status", code=1).stdout
    look(page, "empty")
    go(page, "Models")
    assert "load them with mednet import" in press(page, "Refresh now")
    load_tiny(site)
    go(page, "Overview")
    expect(step).to_contain_text("mednet refresh")

    go(page, "Models")
    quick_settings(monkeypatch, tmp_path, MOODY, "mood = 'sound'")
    confirm(page, "Refresh now")
    assert "done" in when_ended(page)
    quick_settings(monkeypatch, tmp_path, MOODY, "mood = 'alike'")
    confirm(page, "Refresh now")
    outcome = when_ended(page)
    assert (
        "The gate refused the new model" in outcome and "the same list" in outcome and "done" not in outcome
    )
    expect(page.locator("#runs li", has_text="refresh").first.locator(".tag")).to_have_text("refused")
    go(page, "Changes")
    expect(page.locator("#changes .tag").first).to_have_text("refused")
    go(page, "Overview")
    once_there(page, step.filter(has_text="mednet schedule"))

    mednet("refresh", "--model", "popularity", "--force")
    go(page, "Models")
    assert "popularity" not in page.get_by_label("Model").inner_text().split()
    page.get_by_label("Model").evaluate(
        "list => list.add(new Option('popularity', 'popularity', true, true))"
    )
    page.get_by_label("Hours for each").fill("7")
    assert "leaves out the live one" in press(page, "Start")
    expect(page.get_by_label("Hours for each")).to_have_value("7")
    stale = page.context.browser.new_context(storage_state=page.context.storage_state()).new_page()
    stale.goto(page.url)
    assert "experiment" not in press(stale, "Roll back to release 1")

    jobs.may_run.clear()
    page.get_by_label("Model").select_option("newest")
    assert "running" in press(page, "Start")
    follow(page, "Go back")
    assert offered(page) == ["Refresh now"]
    look(page, "under-way")
    jobs.may_run.set()
    follow(page, "Follow it")
    assert "train challenger" in when_ended(page)
    once_there(page, page.get_by_text("No verdict yet"))
    with as_phone(page):
        look(page, "experiment")

    assert "This ends experiment 1, which is running" in press(stale, "Yes, roll back")
    assert latest_experiment(site).state == "running"
    stale.goto(page.url)
    press(stale, "Stop it")
    jobs.may_run.clear()
    assert "It has not won" in press(page, "Promote newest")
    press(page, "Yes, promote")
    follow(page, "Go back")
    assert offered(page) == ["Refresh now"]
    assert "Not done. A job is under way (experiment promote)" in press(stale, "Yes, stop it")
    stale.context.close()
    # A stop that another server let through, whose page must not show the promotion's stages.
    [(stop,)] = sql(
        site, "INSERT INTO mednet.edits (editor, action) VALUES ('Al', 'experiment stop') RETURNING id"
    )
    jobs.may_run.set()
    follow(page, "Follow it")
    assert "publish" in when_ended(page) and live_release(site).model == "newest"
    page.visit("/edit", id=stop)
    assert page.locator(".stages").count() == 0
    sql(site, "UPDATE mednet.edits SET finished_at = now() WHERE id = :id", id=stop)
    assert [words[:2] for words in jobs.asked[2:]] == [["experiment", "start"], ["experiment", "promote"]]

    go(page, "Models")
    press(page, "Roll back to release 3")
    form = page.locator("main form").evaluate("form => Object.fromEntries(new FormData(form))")
    address = page.url
    press(page, "Yes, ")
    assert "publish" in when_ended(page) and live_release(site).model == "popularity"
    assert "the model of release 3 is live" in page.request.post(address, form=form | {"shown": "2"}).text()

    page.get_by_label("Model").select_option("newest")
    press(page, "Start"), when_ended(page)
    confirm(page, "Stop it")
    assert "done" in when_ended(page) and latest_experiment(site).outcome == "stopped"
