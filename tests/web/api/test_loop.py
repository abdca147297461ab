"""The API through clients that are generated from its description."""

import importlib
import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from support.homes import run_in_process as mednet
from support.programs import program
from support.waiting import wait_for

ROOT = Path(__file__).parents[3]
# In an environment of its own, since it holds httpx and typer to older versions.
PYTHON_GENERATOR = ["sh", "deploy/uv.sh", "tool", "run", "openapi-python-client~=0.29.1"]
TYPESCRIPT_USAGE = """
import type { components, operations, webhooks } from "./mednet";
type Schemas = components["schemas"];
type Json<Part extends { content: { "application/json": unknown } }> = Part["content"]["application/json"];
type Send = Json<operations["make_digests"]["requestBody"]>;

const send: Send = { send_id: "2026-W07", doctors: ["ann"] };
const sought: Json<operations["similar"]["requestBody"]> = { text: "Gout?" };
const back: Schemas["Doctor"] = { away_until: null };
// @ts-expect-error: a send needs its id
const nameless: Send = { doctors: [] };
// @ts-expect-error: declining is `dismiss`
const declined: Schemas["Event"] = { doctor_id: "ann", question_id: "1", kind: "decline" };

declare const page: Json<operations["notifications"]["responses"][200]>;
const cursor: string = page.next_cursor;
const pushed: Json<webhooks["notification"]["post"]["requestBody"]> = page.items[0];
const kind: "asked" | "ended" | "answered" = pushed.kind;
// @ts-expect-error: it may be null
const title: string = pushed.title;

declare const refusal: Json<operations["ask_doctor"]["responses"][404 | 422 | 503]>;
const detail: string = refusal.detail;
// @ts-expect-error: a refusal is not a route
refusal.doctor_id;
"""


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="module")
def description(api, tmp_path_factory):
    path = tmp_path_factory.mktemp("clients") / "openapi.json"
    path.write_bytes(api.get("/openapi.json").content)
    return path


@pytest.fixture
def generated(description, monkeypatch):
    """`generated("models")` imports a module of the Python client."""
    folder = description.parent
    (folder / "config.json").write_text('{"post_hooks": []}')  # which only format the code
    options = "--meta", "none", "--fail-on-warning", "--config", folder / "config.json"
    paths = "--path", description, "--output-path", folder / "mednet_client"
    run(*PYTHON_GENERATOR, "generate", *options, *paths, cwd=ROOT)
    monkeypatch.syspath_prepend(folder)
    yield lambda name: importlib.import_module(f"mednet_client.{name}")
    for name in [name for name in sys.modules if name.startswith("mednet_client")]:
        del sys.modules[name]


@pytest.fixture
def experts(api, monkeypatch):
    """The model can ask only these, whatever other tests have left behind. Their requests end with them."""
    monkeypatch.setenv("MEDNET_OPEN_REQUESTS_CAP", "0")
    monkeypatch.setenv("MEDNET_OLD_QUESTIONS_PER_DAY", "0")
    ids = [f"loop/expert {n} 100%" for n in range(5)]
    for id in ids:
        api.call("PUT", "doctors", id, json={"name": "Ann Reyes", "is_expert": True, "max_requests": 1000})
    yield set(ids)
    for id in ids:
        api.call("PUT", "doctors", id, json={"status": "deactivated"})


def test_a_question_goes_round_the_whole_loop(api, generated, experts):
    models, question = generated("models"), "loop/gout?"
    asker, saver, reader, colleague = (f"loop/{name}" for name in ("asker", "saver", "reader", "colleague"))
    client = generated("client").AuthenticatedClient(
        str(api.base_url), api.key, raise_on_unexpected_status=True, httpx_args={"trust_env": False}
    )
    cursor = ""

    def call(method, *ids, refused=False, **given):
        """As an app would, it sends again what a slow machine could not answer in time."""
        send = generated(f"api.{method}").sync_detailed
        reply = wait_for(lambda: (reply := send(*ids, client=client, **given)).status_code != 503 and reply)
        assert isinstance(reply.parsed, models.Problem) == refused, reply.content
        return reply.parsed

    def act(doctor, kind):
        call("events.events", body=[models.Event(doctor, question, kind)])

    def told():
        """Of this question, since the last time."""
        nonlocal cursor
        found = []
        while (page := call("mail.notifications", after=cursor, limit=1000)).items:
            found, cursor = found + page.items, page.next_cursor
        return [(each.kind, each.doctor_id, each.outcome) for each in found if each.question_id == question]

    def asked_by_model(count):
        mednet("update")
        news = told()
        assert [(kind, outcome) for kind, _, outcome in news] == [("asked", None)] * count
        return [doctor for _, doctor, _ in news]

    def digest(send_id):
        [made] = call("mail.make_digests", body=models.DigestSend(send_id, [reader])).items
        return [(item.rank, item.reason) for item in made.items if item.id == question]

    with client:
        for doctor in asker, saver, reader, colleague:
            call("doctors.put_doctor", doctor, body=models.Doctor(max_requests=0))
        call("questions.put_question", question, body=models.Question(title="Gout in CKD?", author_id=asker))
        act(saver, models.EventKind.SAVE)
        act(reader, models.EventKind.VIEW)
        assert told() == []

        first = declining, leaving, referring = asked_by_model(3)
        assert question in [each.id for each in call("doctors.requests", declining).items]

        act(declining, models.EventKind.DISMISS)
        call("doctors.put_doctor", leaving, body=models.Doctor(away_until=datetime.now(UTC) + timedelta(7)))
        assert told() == [("ended", declining, "dismissed"), ("ended", leaving, "away")]
        replacements = asked_by_model(2)
        assert {*first, *replacements} == experts

        refusal = call(
            "requests.ask_doctor", question, body=models.NewRoute(leaving, referring), refused=True
        )
        assert refusal.field == "doctor_id" and "is away" in refusal.detail
        referral = call("requests.ask_doctor", question, body=models.NewRoute(colleague, referring))
        assert (referral.source, referral.reason_text) == ("colleague", "Referred by Ann Reyes")
        assert told() == [("ended", referring, "referred"), ("asked", colleague, None)]
        assert call("mail.updates", reader).items == []

        answer = models.Answer(question_id=question, doctor_id=colleague, body="Prednisone.")
        for _ in range(2):  # as after a timeout
            call("questions.put_answer", "loop/answer", body=answer)
        last = {colleague: "answered"} | dict.fromkeys(replacements, "answered_by_other")
        news = told()
        assert news[:2] == [("answered", asker, None), ("answered", saver, None)]
        assert sorted(news[2:]) == sorted(("ended", *each) for each in last.items())  # they end at once

        routes = call("requests.routes", question).items
        assert {each.doctor_id: each.outcome for each in routes} == last | {
            declining: "dismissed",
            leaving: "away",
            referring: "referred",
        }
        assert [(each.id, each.reason) for each in call("mail.updates", reader).items] == [(question, "read")]
        assert digest("loop 1") == digest("loop 1") == [(1, "read")]
        assert digest("loop 2") == []

        act(reader, models.EventKind.VIEW)
        assert call("mail.updates", reader).items == told() == []


def test_typescript_knows_requests_replies_errors_and_webhooks(description):
    folder, npm = description.parent, program("npm")
    packages = "openapi-typescript@7", "typescript@5"
    run(npm, "install", "--prefix", ".", "--no-audit", "--no-fund", "--prefer-offline", *packages, cwd=folder)
    (folder / "usage.ts").write_text(TYPESCRIPT_USAGE)

    run("node_modules/.bin/openapi-typescript", description, "--output", "mednet.ts", cwd=folder)

    run(
        "node_modules/.bin/tsc",
        "--noEmit",
        "--strict",
        "--skipLibCheck",
        "--lib",
        "es5",
        "usage.ts",
        cwd=folder,
    )


def test_released_names_stay_and_new_ones_are_plain(description):
    def names(path):
        described = json.loads(path.read_bytes())
        routes = [route for methods in described["paths"].values() for route in methods.values()]
        methods = {f"{route['tags'][0]}.{route['operationId']}" for route in routes}
        return methods, set(described["components"]["schemas"])

    methods, schemas = names(description)
    old_methods, old_schemas = names(ROOT / "tests/released/eef1479/openapi.json")

    assert old_methods <= methods and old_schemas <= schemas
    assert [name for name in schemas - old_schemas if not name.isalpha() or "Validation" in name] == []
