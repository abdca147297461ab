"""When a key stops, and when it was last used."""

import asyncio
import json
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest
from starlette.testclient import TestClient

from mednet.serving.online import key_ring
from mednet.serving.online.service import Service
from mednet.store import keys
from mednet.web.app import create_app
from support.rows import insert, sql

USED = "SELECT last_used_at FROM mednet.api_keys WHERE name = :name"


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(keys, "TRUSTED_SECONDS", 0)


def test_the_commands_take_an_expiry_and_free_an_expired_keys_name(site, mednet):
    key = mednet(
        "keys", "add", "ann", "--role", "admin", "--expires", "2999-01-02T03:00+02:00"
    ).stdout.strip()
    listed = mednet("keys", "list", "--format", "json").stdout
    [row] = json.loads(listed)
    assert list(row) == ["name", "role", "created_at", "revoked_at", "expires_at", "last_used_at"]
    assert datetime.fromisoformat(row["expires_at"]) == datetime(2999, 1, 2, 1, tzinfo=UTC)
    assert key not in listed + str(sql(site, "TABLE mednet.api_keys"))

    for name, expiry, code, said in [
        ("bob", "2001-01-01", 1, "has passed"),
        ("bob", "soon", 2, "--expires"),
        ("bob", "", 2, "names no time"),
        ("ann", "2999-01-01", 1, "already"),
        ("SSO:ann (u1)", "2999-01-01", 1, "single sign-on"),
    ]:
        assert said in mednet("keys", "add", name, "--role", "app", "--expires", expiry, code=code).stderr

    for words in ("add", "ann", "--role", "app"), ("revoke", "ann"):
        sql(site, "UPDATE mednet.api_keys SET expires_at = now()")
        mednet("keys", *words)
    assert sql(site, "SELECT count(*), count(revoked_at) FROM mednet.api_keys") == [(2, 2)]
    assert "No valid key" in mednet("keys", "revoke", "ann", code=1).stderr


def test_a_key_expires_by_the_clock_while_postgres_is_away(site, monkeypatch):
    class Tomorrow(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) + timedelta(days=1)

    ending = keys.add_key(site, "ending", "app", datetime.now(UTC) + timedelta(hours=1))
    lasting = keys.add_key(site, "lasting", "app")
    api = TestClient(create_app(Service(site), None))

    def reply(key):
        return api.get("/v1/nothing", headers={"Authorization": f"Bearer {key}"})

    with site.connect() as connection, connection.transaction():
        connection.execute("LOCK mednet.api_keys")  # so that the server cannot read them
        assert reply(ending).status_code == 404
        monkeypatch.setattr(keys, "datetime", Tomorrow)
        assert reply(lasting).status_code == 404
        assert reply(ending).status_code == 401 and "this key expired at" in reply(ending).text


def test_a_first_use_is_written_soon_and_the_next_wait_until_a_stop(site, monkeypatch):
    monkeypatch.setattr(key_ring, "REWRITE_SECONDS", 3600)
    monkeypatch.setattr(key_ring, "LOOK_SECONDS", 0.01)
    busy, other = (keys.add_key(site, name, "app") for name in ("busy", "other"))

    async def first_use(ring, key, name):
        await ring.holder_of(key)
        while (used := sql(site, USED, name=name)) == [(None,)]:
            await asyncio.sleep(0.01)
        return used

    async def serve():
        ring = key_ring.KeyRing(site)
        upkeep = asyncio.create_task(ring.keep_fresh())
        first = await first_use(ring, busy, "busy")
        await ring.holder_of(busy)
        await first_use(ring, other, "other")
        assert sql(site, USED, name="busy") == first
        upkeep.cancel()
        with suppress(asyncio.CancelledError):
            await upkeep
        assert sql(site, USED, name="busy") > first

    asyncio.run(asyncio.wait_for(serve(), 120))


def test_a_change_over_http_is_recorded_by_the_keys_name(site):
    insert(site, "questions", [{"id": "q", "created_at": datetime(2026, 1, 1, tzinfo=UTC)}])
    headers = {"Authorization": f"Bearer {keys.add_key(site, 'forum', 'admin')}"}
    api = TestClient(create_app(Service(site), None), headers=headers)

    api.put("/v1/questions/q", json={"status": "removed"}).raise_for_status()

    assert sql(site, "SELECT editor, source FROM mednet.edits WHERE question_id = 'q'") == [("forum", "http")]
