import pytest

from mednet.store.settings import Settings
from mednet.store.site import Site
from support.api import served
from support.homes import empty, run_in_process
from support.models import take_few_steps
from support.rows import sql
from support.sites import load_generated, quick_settings

OLD_QUESTIONS = """
    INSERT INTO mednet.questions (id, title, created_at)
    SELECT 'old ' || n, 'Old case ' || n, timestamptz '2001-01-01Z' FROM generate_series(1, 200) AS n"""


@pytest.fixture(scope="package")
def live(servers_home, tmp_path_factory):
    """A generated site whose second release is of the default model. Tests add doctors of their own."""
    folder = tmp_path_factory.mktemp("api")
    with pytest.MonkeyPatch.context() as patch, Site(Settings(home=servers_home)) as site:
        patch.setenv("MEDNET_HOME", str(servers_home))
        patch.setenv("MEDNET_VIEW_LIST_SIZE", "5")
        patch.setenv("MEDNET_ANSWER_LIST_SIZE", "2")
        quick_settings(patch, folder)
        take_few_steps(patch)
        empty(site)
        load_generated(site, folder / "tables")
        sql(site, OLD_QUESTIONS)
        run_in_process("refresh", "--model", "popularity")
        run_in_process("refresh", "--force")
        yield site


@pytest.fixture(scope="package")
def api(live, tmp_path_factory):
    with served(live, tmp_path_factory.mktemp("logs") / "serve") as api:
        yield api


@pytest.fixture
def doctor(api, request):
    """A new one, with an awkward id."""
    id = f"dr/{request.node.name} 100%?#é"
    api.call("PUT", "doctors", id, json={})
    return id
