import pytest

from mednet.store.servers import stop_servers
from mednet.store.settings import Settings
from mednet.store.site import Site


@pytest.fixture
def home_at(site):
    """Gives further homes, whose servers are stopped afterwards. Each borrows the server that it lacks."""
    url, _, password, _ = site.neo4j_login
    borrowed = {
        "Postgres": {"neo4j_url": url, "neo4j_password": password},
        "Neo4j": {"postgres_url": site.postgres_url},
    }
    homes = []

    def home_at(folder, own="Postgres"):
        homes.append(Site(Settings(home=folder, **borrowed[own])))
        return homes[-1]

    yield home_at
    for home in homes:
        stop_servers(home)


@pytest.fixture
def second(home_at, tmp_path):
    tmp_path.chmod(0o700)
    return home_at(tmp_path / "Dr Müller's home")
