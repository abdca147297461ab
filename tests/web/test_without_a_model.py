import shutil
import time

from api_faults import stopped

from mednet.serving.online.service import QUICK_SECONDS
from mednet.store.servers.control import local_servers
from support.api import served
from support.rows import insert, sql
from support.sites import feed, load_tiny
from support.waiting import wait_for

ANN = "Oncology-d0"


def test_the_stored_edges_stand_in_and_say_so_and_a_key_is_held_to_its_rate(site, mednet, tmp_path):
    load_tiny(site)
    with served(site, tmp_path / "log", ready=False, api_rate=30) as api:
        wait_for(lambda: "mednet refresh" in api.log.read_text())
        assert (api.get("/readyz").status_code, api.get("/livez").status_code) == (503, 200)
        mednet("refresh", "--model", "popularity")
        assert api.page(ANN)["source"] == "live"
        time.sleep(2 * QUICK_SECONDS)  # the server now asks what is trending, ahead of the next request
        trending = api.feed("a stranger", limit=100)

        shutil.rmtree(site.home / "models")
        max(api.process.children(), key=lambda child: child.memory_info().rss).kill()
        wait_for(lambda: api.get("/readyz").text == "published\n")
        first, *rest = (row["id"] for row in feed(site, ANN))
        insert(site, "placements", [{"question_id": first, "action": "block"}])
        page = api.call("GET", "doctors", ANN, "feed", limit=15, fresh=True)
        last = api.call("GET", "doctors", ANN, "feed", cursor=page["next_cursor"], fresh=True)
        assert (page["source"], last["next_cursor"]) == ("published", None)
        assert [item["id"] for item in page["items"] + last["items"]] == rest
        assert api.ids("questions", "Oncology-q1", "related")[0].startswith("Oncology")
        assert api.call("POST", "similar", json={"text": "Migraines with auras"})["items"]

        with stopped(local_servers(site)["neo4j"].process()):
            assert api.get("/readyz").is_success
            page = api.call("GET", "doctors", ANN, "feed", limit=3)
            last = api.call("GET", "doctors", ANN, "feed", limit=100, cursor=page["next_cursor"])
        read = {
            id for (id,) in sql(site, "SELECT question_id FROM mednet.activity WHERE doctor_id = :id", id=ANN)
        }
        assert page["source"] == "trending" and read & set(trending) and first in trending
        assert [item["id"] for item in page["items"] + last["items"]] == [
            id for id in trending if id not in read | {first}
        ]

        assert wait_for(lambda: any(api.get("/v1/x").status_code == 429 for _ in range(100)))
    assert sql(site, "SELECT count(*) FROM mednet.impressions") == [
        (len(rest) + len(page["items"] + last["items"]),)
    ]
