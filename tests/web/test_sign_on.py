"""Single sign-on in Chromium, with a provider of the test's own. MEDNET_TEST_SCREENSHOTS gets pictures."""

import hmac
import html
import logging
import os
import time
from contextlib import ExitStack, nullcontext
from datetime import UTC, datetime
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect
from starlette.testclient import TestClient

from mednet.store.keys import add_key
from mednet.store.settings import Settings
from mednet.store.site import Site
from mednet.web import server
from mednet.web.console.claims import name_of, role_of
from support.console import console_app
from support.homes import empty
from support.phones import as_phone, cut_off
from support.programs import chromium_page
from support.provider import CLIENT_ID, CLIENT_SECRET, SigningKey, encoded, running_provider
from support.rows import insert, sql

ANN = {"email": "ann@example.org", "email_verified": True}
EDITOR = ANN | {"realm_access": {"roles": ["staff", "desk"]}}
DISCOVERY = "/.well-known/openid-configuration"
SIGN_ON = {
    "oidc_client_id": CLIENT_ID,
    "oidc_client_secret": CLIENT_SECRET,
    "oidc_roles_claim": "realm_access.roles",
    "oidc_admins": "it",
    "oidc_editors": "board, desk",
    "oidc_analysts": '["CN=Data,DC=org"]',
}


@pytest.fixture(scope="module")
def provider():
    with running_provider() as provider:
        yield provider


@pytest.fixture(scope="module")
def site(servers_home):
    with Site(Settings(home=servers_home)) as site:
        empty(site)
        yield site


@pytest.fixture(scope="module")
def console(site, provider):
    """It is at `url`. Another replica, which shares only Postgres with it, is at `replica`."""
    listeners = [server.listen("127.0.0.1", 0) for _ in range(2)]
    url, replica = map(server.url_of, listeners)
    provider.redirect_uri = f"{url}/sign-on/callback"
    settings = SIGN_ON | {"oidc_issuer": provider.issuer, "console_url": url}
    with ExitStack() as stack:
        for listener in listeners:
            stack.enter_context(
                server.serving(stack.enter_context(console_app(site.home, **settings)), listener)
            )
        page = stack.enter_context(chromium_page())
        page.url_of_console, page.replica, page.settings = url, replica, settings
        yield page


@pytest.fixture
def page(console, provider, site, caplog):
    caplog.set_level(logging.DEBUG, "mednet")
    console.context.clear_cookies()
    provider.behave(EDITOR)
    sql(site, "DELETE FROM mednet.sessions")
    yield console
    logged = "".join(record.getMessage() + str(record.exc_info) for record in caplog.get_records("call"))
    assert not [secret for secret in provider.secrets if secret in logged + console.content()]
    assert "Traceback" not in logged and "traceback" not in logged and console.outside == []


@pytest.fixture
def client():
    """For what needs no browser, which is many times slower."""
    with httpx.Client(trust_env=False, timeout=120) as client:
        yield client


def go_to_provider(page, url):
    page.goto(url)
    page.get_by_role("link", name="single sign-on").click()
    expect(page.locator("h1")).to_have_text("Hospital")


def log_in(page):
    with page.expect_navigation() as arrival:
        page.get_by_role("button", name="Log in").click()
    return arrival.value.status


def sign_on(page, path="/atlas"):
    go_to_provider(page, page.url_of_console + path)
    return log_in(page)


def sessions(site):
    return sql(site, "SELECT name, role FROM mednet.sessions")


def look(page, name):
    for width in "wide", "phone":
        with as_phone(page) if width == "phone" else nullcontext():
            assert cut_off(page) == []
            if folder := os.environ.get("MEDNET_TEST_SCREENSHOTS"):
                page.screenshot(path=Path(folder, f"{name}-{width}.png"))


@pytest.mark.parametrize(
    ("held", "role", "status"),
    [(["desk", "it"], "admin", 200), ("desk", "editor", 200), (["staff", "CN=Data,DC=org"], "analyst", 403)],
)
def test_each_role_arrives_at_the_page_that_it_wanted(page, provider, site, held, role, status):
    provider.behave(ANN | {"realm_access": {"roles": held}})

    assert sign_on(page, "/doctors?q=a%2Fb+%25") == status

    assert page.url == f"{page.url_of_console}/doctors?q=a%2Fb+%25"
    expect(page.locator(".who b")).to_have_text(role)
    assert sessions(site) == [("sso:ann@example.org (u1)", role)]
    [cookie] = page.context.cookies(provider.redirect_uri)
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Lax")


def test_a_change_is_recorded_by_the_persons_name_and_signing_out_lasts(page, site):
    sign_on(page)
    insert(site, "doctors", [{"id": "d"}])
    insert(site, "questions", [{"id": "q", "created_at": datetime.now(UTC)}])
    page.get_by_role("button", name="Make the atlas").click()
    expect(page.locator("#edit")).to_be_visible()
    assert sql(site, "SELECT editor FROM mednet.edits") == [("sso:ann@example.org (u1)",)]

    look(page, "signed-in")
    page.get_by_role("button", name="Sign out").click()
    expect(page.locator("h1")).to_have_text("Sign in")
    look(page, "sign-in")
    assert sessions(site) == [] and page.get_by_label("Key").count() == 0
    assert sign_on(page) == 200  # by way of the provider's form, though its session lasts

    sql(site, "UPDATE mednet.sessions SET expires_at = now()")
    page.reload()
    page.get_by_role("link", name="single sign-on").click()
    expect(page.locator("h1")).to_have_text("Atlas")


@pytest.mark.parametrize(
    ("claims", "said"),
    [({"realm_access": {"roles": ["admin", "Desk"]}}, "no value of its claim"), ({}, "sent no claim")],
)
def test_someone_without_a_role_is_told_why_and_gets_no_session(page, provider, site, claims, said):
    provider.behave({"name": "<b>Bob</b>"} | claims)

    assert sign_on(page) == 403

    expect(page.locator("main")).to_contain_text(f"{said} realm_access.roles")
    expect(page.locator("main")).to_contain_text("sso:<b>Bob</b> (u1)")
    look(page, "no-role")
    assert sessions(site) == []
    page.get_by_role("link", name="someone else").click()
    expect(page.locator("h1")).to_have_text("Hospital")


def test_a_wrong_token_or_state_gives_a_page_that_says_so_and_no_session(page, provider, site):
    page.context.add_cookies([{"name": "logged_in", "value": "1", "url": provider.issuer}])
    for fault, status, said in [
        ({"claims": {"iss": "http://localhost/other"}}, 403, "'iss'"),
        ({"claims": {"aud": "another app"}}, 403, "'aud'"),
        ({"claims": {"nonce": "another"}}, 403, "'nonce'"),
        ({"claims": {"exp": int(time.time()) - 1}}, 403, "'exp'"),
        ({"sign": SigningKey().sign}, 403, "signature"),
        ({"header": {"alg": "none"}, "sign": lambda _: b""}, 403, "none"),
        ({"callback": {"state": "0" * 64}}, 400, "did not begin in this browser"),
    ]:
        provider.behave(**fault | {"claims": EDITOR | fault.get("claims", {})})

        reply = page.goto(f"{page.url_of_console}/sign-on")

        assert (reply.status, sessions(site)) == (status, []), fault
        assert said in page.get_by_role("alert").inner_text(), fault
    look(page, "refused")


def test_so_does_a_provider_that_is_down_refuses_or_goes_wrong_in_rarer_ways(page, provider, site, client):
    by_shared_key = {
        "header": {"alg": "HS256", "kid": "shared"},
        "sign": lambda message: hmac.digest(b"k" * 32, message, "sha256"),
        "replies": {"/keys": (200, {"keys": [{"kty": "oct", "kid": "shared", "k": encoded(b"k" * 32)}]})},
    }
    client.cookies.set("logged_in", "1")
    for fault, status, said in [
        ({"replies": {DISCOVERY: (None, "")}}, 503, "cannot be reached"),
        ({"replies": {DISCOVERY: (200, "<h1>Welcome</h1>")}}, 503, "cannot be read"),
        ({"metadata": {"issuer": "http://localhost/other"}}, 503, "MEDNET_OIDC_ISSUER"),
        ({"metadata": {"token_endpoint": "ftp://localhost/token"}}, 503, "with HTTPS"),
        ({"callback": {"error": "access_denied"}}, 403, "access_denied"),
        ({"callback": {"state": "é"}}, 400, "did not begin in this browser"),
        ({"callback": {"code": "stale"}}, 403, "invalid_grant"),
        ({"replies": {"/token": (502, "<h1>Down</h1>")}}, 503, "status 502"),
        ({"replies": {"/token": (200, {"access_token": "a"})}}, 403, "no ID token"),
        ({"replies": {"/keys": (200, [])}}, 503, "cannot be read"),
        (by_shared_key, 403, "HS256"),
        ({"claims": {"aud": "another app", "azp": CLIENT_ID}}, 403, "'aud'"),
        ({"claims": {"nonce": None}}, 403, "'nonce'"),
        ({"claims": {"sub": ""}}, 403, "'sub'"),
        ({"claims": {"realm_access": None}, "userinfo": EDITOR | {"sub": "u2"}}, 403, "sub does not match"),
    ]:
        provider.behave(**fault | {"claims": EDITOR | fault.get("claims", {})})

        reply = client.get(f"{page.url_of_console}/sign-on", follow_redirects=True)

        assert (reply.status_code, said in html.unescape(reply.text), sessions(site)) == (status, True, []), (
            fault
        )
        assert not [secret for secret in provider.secrets if secret in reply.text], fault


def test_two_tabs_finish_in_any_order_across_a_new_key_and_share_a_session(page, provider, site):
    go_to_provider(page, f"{page.url_of_console}/atlas")
    first_tabs_form = page.url
    go_to_provider(page, f"{page.url_of_console}/edits")
    assert log_in(page) == 200 and page.url.endswith("/edits")
    form_token = page.locator("[name=token]").first.input_value()

    provider.key = SigningKey()
    provider.behave(
        ANN, userinfo=EDITOR, metadata={"token_endpoint_auth_methods_supported": ["client_secret_post"]}
    )
    assert page.goto(first_tabs_form).status == 200 and page.url.endswith("/atlas")
    assert page.locator("[name=token]").first.input_value() == form_token and len(sessions(site)) == 1


def test_another_replica_finishes_it_once_for_that_browser_and_leads_to_no_other_site(page, site, client):
    for then in "//elsewhere.invalid", "/\\elsewhere.invalid", "https://elsewhere.invalid", "/a" * 3000:
        client.cookies.clear()
        begun = client.get(f"{page.replica}/sign-on", params={"then": then})
        callback = client.post(begun.headers["location"]).headers["location"]

        assert callback.startswith(f"{page.url_of_console}/")  # not the host that was asked
        assert client.get(callback, headers={"Cookie": "of=another"}).status_code == 400
        assert client.get(callback).headers["location"] == "/"
        assert client.get(callback).status_code == 400
    assert len(sessions(site)) == 4


def test_unfinished_attempts_do_not_pile_up(page, client):
    for _ in range(8):
        client.get(f"{page.url_of_console}/sign-on")

    assert len(client.cookies) == 5


def test_keys_open_the_console_only_without_sign_on_or_where_they_are_allowed(page, site, client):
    key = add_key(site, "ed", "admin")
    settings = page.settings | {"console_url": "https://console.example.org"}
    with (
        console_app(site.home) as plain,
        console_app(site.home, **settings) as closed,
        console_app(site.home, **settings, oidc_allow_keys=True) as both,
    ):

        def status(app, method, path, **request):
            visitor = TestClient(app, page.url_of_console, follow_redirects=False, cookies=cookies)
            return visitor.request(method, path, **request).status_code

        browser = TestClient(plain, page.url_of_console)
        browser.post("/sign-in", data={"key": key})
        cookies, apps = dict(browser.cookies), (plain, closed, both)
        assert [status(app, "GET", "/edits") for app in apps] == [200, 303, 200]
        assert [status(app, "POST", "/sign-in", data={"key": key}) for app in apps] == [303, 403, 303]
        assert status(closed, "GET", "/v1/notifications", headers={"Authorization": f"Bearer {key}"}) == 200
        assert status(plain, "GET", "/sign-on") == 404
        assert "Secure" in TestClient(closed).get("/sign-on", follow_redirects=False).headers["set-cookie"]

        client.cookies.set("logged_in", "1")
        client.get(f"{page.url_of_console}/sign-on", follow_redirects=True)
        cookies = {cookie.name: cookie.value for cookie in client.cookies.jar}
        assert [status(app, "GET", "/edits") for app in apps] == [303, 200, 200]


@pytest.mark.parametrize(
    ("claim", "claims", "role"),
    [
        ("https://example.org/roles", {"https://example.org/roles": ["desk"]}, "editor"),
        ("https://example.org/app.roles", {"https://example.org/app": {"roles": "it"}}, "admin"),
        ("access.my.app.roles", {"access": {"my": {}, "my.app": {"roles": [7, {}, "board"]}}}, "editor"),
        ("roles", {"roles": "not it"}, None),
        ("roles", {"roles": {"it": False}}, None),
        ("roles.it", {"roles": ["it"]}, None),
    ],
)
def test_a_role_comes_from_a_whole_value_of_the_claim(claim, claims, role):
    urls = {"oidc_issuer": "https://id.example.org", "console_url": "https://console.example.org"}

    assert role_of(claims, Settings(**SIGN_ON | urls | {"oidc_roles_claim": claim})) == role


def test_nobody_can_choose_the_name_of_another():
    unverified = {"sub": "u2", "email": "ann@example.org", "preferred_username": "bob"}

    assert name_of(unverified) == "sso:bob (u2)"
    assert name_of({"sub": "u2", "name": "ann@example.org (u1)\u202e\0"}) == "sso:ann@example.org u1 (u2)"
    assert name_of({"sub": "x) (u1", "name": 7}) == "sso: (x%29%20%28u1)"
