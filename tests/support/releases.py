"""What is recorded of a release, in the same way when it is made and whenever it is compared with."""

import inspect
import json
import re
from collections import defaultdict
from datetime import datetime
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import typer
from neo4j.graph import Entity
from neo4j.graph import Path as GraphPath
from neo4j.time import DateTime

import mednet.gnn
from mednet.gnn.commands import Commands
from mednet.gnn.lifecycle import registry
from mednet.gnn.models.base import Context
from mednet.jobs.cli import app
from mednet.store.settings import Settings

RELEASED = Path(__file__).parents[1] / "released"
STABLE_MODULES = ("mednet.gnn.models.base", "mednet.gnn.data.relations")
STRIDE = 9  # of the doctors and questions whose scores are kept
DERIVED = ("open_title",)  # properties that an upgrade adds to the nodes that a query returns whole


def releases():
    """Their folders, oldest first."""
    records = {file.parent: json.loads(file.read_bytes()) for file in RELEASED.glob("*/releases.json")}
    return sorted(records, key=lambda folder: records[folder][0]["published_at"])


def on_releases_with(name):
    """For a test of a format that the first releases lacked."""
    return _on([folder for folder in releases() if (folder / name).exists()])


def on_the_latest_release(test):
    """For a test that would show the same of any."""
    return _on(releases()[-1:])(test)


def _on(folders):
    return pytest.mark.parametrize("stored", folders, indirect=True, ids=lambda folder: folder.name)


def some_scores(model, snapshot):
    scorer = model.bind(snapshot, Context())
    doctors, questions = np.arange(len(snapshot.doctors)), np.arange(len(snapshot.questions))
    tables = {task: scorer.score(task, doctors[::STRIDE], questions) for task in ("view", "answer")}
    tables["experts"] = scorer.score_experts("answer", questions[::STRIDE], doctors)
    if (visit := scorer.for_visit()) is not scorer:
        tables["visit"] = visit.score("view", doctors[::STRIDE], questions)
    return {name: table.numpy() for name, table in tables.items()}


def some_lists(rows):
    """Of what `mednet score` wrote."""
    chosen = sorted(set(rows["doctor_id"]))[::STRIDE]
    return rows[rows["doctor_id"].isin(chosen)].sort_values(["doctor_id", "task", "rank"], ignore_index=True)


def dump_graph(driver):
    """Every node, relationship, constraint and index, as JSON that `load_graph` takes."""
    nodes = driver.execute_query("MATCH (n) RETURN n").records
    numbers = {node.element_id: number for number, (node,) in enumerate(nodes)}
    links = driver.execute_query("MATCH (a)-[r]->(b) RETURN elementId(a), r, elementId(b)").records
    shown = ("CONSTRAINTS YIELD *", "INDEXES YIELD * WHERE type <> 'LOOKUP' AND owningConstraint IS NULL")
    return {
        "schema": [
            statement
            for kind in shown
            for (statement,) in driver.execute_query(f"SHOW {kind} RETURN createStatement").records
        ],
        "nodes": [[":".join(sorted(node.labels)), _plain(node)] for (node,) in nodes],
        "relationships": [[numbers[a], link.type, numbers[b], _plain(link)] for a, link, b in links],
    }


def load_graph(driver, dump):
    for statement in dump["schema"]:
        driver.execute_query(re.sub(r"` FOR ", "` IF NOT EXISTS FOR ", statement, count=1))
    nodes, links, ids = defaultdict(list), defaultdict(list), {}
    for number, (labels, properties) in enumerate(dump["nodes"]):
        nodes[labels].append([number, _typed(properties)])
    for labels, rows in nodes.items():
        create = f"UNWIND $rows AS row CREATE (n:{labels}) SET n = row[1] RETURN row[0], elementId(n)"
        ids |= dict(map(tuple, driver.execute_query(create, rows=rows).records))
    for source, kind, target, properties in dump["relationships"]:
        links[kind].append([ids[source], ids[target], _typed(properties)])
    for kind, rows in links.items():
        ends = "MATCH (a) WHERE elementId(a) = row[0] MATCH (b) WHERE elementId(b) = row[1]"
        create = f"UNWIND $rows AS row {ends} CREATE (a)-[r:{kind}]->(b) SET r = row[2]"
        driver.execute_query(create, rows=rows)
    driver.execute_query("CALL db.awaitIndexes()")


def query_results(driver, folder, example):
    parameters = example | {"task": "view", "k": 20}
    return {
        file.stem: [_plain(dict(row)) for row in driver.execute_query(file.read_text(), parameters).records]
        for file in sorted(folder.glob("*.cypher"))
    }


def interface():
    """The commands with their flags, the settings of sites and models, and the stable Python names."""
    found = {
        "mednet": _commands(app),
        "python -m mednet.gnn": _commands(Commands().app()),
        "settings": {
            field.validation_alias or f"MEDNET_{name.upper()}": field.default
            for name, field in Settings.model_fields.items()
        },
        "models": {name: registry.create_model(name).config.model_dump() for name in registry.MODELS},
        "python": _python_names(),
    }
    return json.loads(json.dumps(found, default=str))


def _plain(value):
    if isinstance(value, GraphPath):
        return [_plain(node) for node in value.nodes]
    if isinstance(value, Entity | dict):
        return {name: _plain(each) for name, each in sorted(value.items()) if name not in DERIVED}
    if isinstance(value, list):
        return [_plain(each) for each in value]
    return {"datetime": value.iso_format()} if isinstance(value, DateTime) else value


def _typed(properties):
    return {
        name: datetime.fromisoformat(value["datetime"]) if isinstance(value, dict) else value
        for name, value in properties.items()
    }


def _commands(app):
    """For each command, the default of each flag and argument."""
    return {
        name: {
            word: parameter.default
            for parameter in command.params
            for word in (*parameter.opts, *parameter.secondary_opts)
        }
        for name, command in _leaves(typer.main.get_command(app))
    }


def _leaves(group):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from ((f"{name} {inner}", leaf) for inner, leaf in _leaves(command))
        else:
            yield name, command


def _python_names():
    """Each name with its parameters if it can be called, and otherwise its value."""
    found = {f"mednet.gnn.{name}": getattr(mednet.gnn, name) for name in mednet.gnn.__all__}
    for module in STABLE_MODULES:
        for name, value in vars(import_module(module)).items():
            if value.__module__ == module if inspect.isclass(value) else name.isupper():
                found[f"{module}.{name}"] = value
    for owner, kind in list(found.items()):
        if inspect.isclass(kind):
            members = [name for name in vars(kind) if not name.startswith(("_", "model_"))]
            found |= {f"{owner}.{name}": getattr(kind, name) for name in members}
    return {name: _described(value) for name, value in found.items()}


def _described(value):
    if inspect.isfunction(value) or inspect.ismethod(value) or inspect.isclass(value):
        if inspect.isclass(value) and issubclass(value, Exception):
            return "exception"
        parameters = inspect.signature(value).parameters.values()
        return [each.name + ("" if each.default is each.empty else "=") for each in parameters]
    if isinstance(value, dict | tuple | str | float | int) or value is None:
        return {"value": value}
    return "attribute"
