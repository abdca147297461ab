import pytest

from mednet.store.catalogue import REFRESH, SYNC
from mednet.store.errors import SiteError
from mednet.store.runs import running
from mednet.store.site import Site
from support.health import add_run
from support.rows import sql


def outcomes(site):
    return sql(site, "SELECT job, outcome, message FROM mednet.runs ORDER BY id")


def test_a_run_shows_its_stage_at_once_and_keeps_its_details(site):
    with running(site, REFRESH) as run:
        with run.stage("train"):
            assert sql(site, "SELECT outcome, details ->> 'stage' FROM mednet.runs") == [("running", "train")]
        run.details["recall"] = float("nan")
        run.message = "Published."

    [(details,)] = sql(site, "SELECT details FROM mednet.runs WHERE finished_at >= started_at")
    assert outcomes(site) == [("refresh", "done", "Published.")]
    assert details["timings"]["train"] > 0 and details["peak_mb"]["train"] > 10 and details["recall"] is None


@pytest.mark.parametrize(
    ("error", "outcome", "message"),
    [
        (SiteError("No events; import some."), "failed", "No events; import some."),
        (KeyError("doctor-17"), "failed", "KeyError; see the job's log."),
        (KeyboardInterrupt(), "stopped", None),
    ],
)
def test_a_run_that_raises_says_how_it_ended(site, error, outcome, message):
    with pytest.raises(type(error)), running(site, SYNC):
        raise error

    assert outcomes(site) == [("sync", outcome, message)]


def test_the_next_run_tells_a_killed_run_from_a_slow_one(site):
    sql(site, """INSERT INTO mednet.runs (job, details) VALUES ('update', '{"stage": "publish"}')""")

    with running(site, REFRESH), Site(site.settings) as other, running(other, SYNC):
        assert outcomes(site) == [
            ("update", "killed", "It was killed, or lost Postgres, in stage publish."),
            ("refresh", "running", None),
            ("sync", "running", None),
        ]


def test_a_run_leaves_no_lock_in_a_session_that_goes_on(site):
    with site.locks.session() as session:
        with running(site, SYNC):
            pass
        with pytest.raises(SiteError), running(site, SYNC):
            raise SiteError
        held = "SELECT FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()"
        assert not session.execute(held).fetchall()


def test_old_runs_are_pruned_but_a_job_that_has_not_run_since_keeps_its_last(site):
    for job, ago in [("sync", "31 days"), ("sync", "29 days"), ("check", "90 days")]:
        add_run(site, job, ago=ago, message=ago)

    with running(site, SYNC):
        pass

    assert [message for _, _, message in outcomes(site)] == ["29 days", "90 days", None]
