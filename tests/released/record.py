"""Stores a small generated site in every format of the installed release, with the results that it gave.

    python tests/released/record.py tests/released/COMMIT

Run it once for each release, with that release installed and from the root of its checkout. What it
writes is never edited. It reaches the release through the `mednet` command and the stable Python names.
"""

import gzip
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import neo4j
import numpy as np
import pandas as pd
import psycopg
import torch
from safetensors.torch import load_file, save_file

sys.path.insert(0, str(Path(__file__).parents[1]))
from support import releases

CHECKOUT = Path.cwd()
SMALL = ["width=8", "epochs=2"]
HYBRID = ["cuts=4", "epochs=3", "hidden=4", "width=4"]
MODELS = {
    "hybrid": ("hybrid", HYBRID),
    "hybrid-with-encoder": ("hybrid", HYBRID),
    "sage-two-stage": ("sage-two-stage", SMALL),
    "sage-single-stage": ("sage-single-stage", SMALL),
    "rgcn": ("rgcn", SMALL),
    "rgcn-edge-type": ("rgcn", [*SMALL, "objective=edge-type"]),
    "ials": ("ials", ["factors=8"]),
    "own": ("mymodels:TopicCount", ["half_life_days=30"]),
    **{name: (name, []) for name in ("popularity", "specialty-popularity", "item-knn", "ease", "text")},
}
BUSIEST = "SELECT doctor_id FROM mednet.activity GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 1"
# Left unsynced, so that the change log has something in it.
LAST_VIEW = """
    INSERT INTO mednet.activity
    SELECT %s, %s, 'view', max(occurred_at) + interval '1 minute' FROM mednet.activity"""
EXPERT = """
MATCH (q:Question)-[:ROUTED_TO]->(d:Doctor)-[:RECOMMENDED {task: 'view', rank: 1}]->(first)
RETURN d.id AS doctor, q.id AS question, first.id AS first, split(q.title, ' ')[3] AS words
ORDER BY COUNT { (d)-[:VIEWED]->() } DESC, doctor, question LIMIT 1"""


def main(out):
    out.mkdir()
    copy_what_users_copy(out)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        sys.path.append(str(out))
        for name in [name for name in os.environ if name.startswith("MEDNET_")]:
            del os.environ[name]
        # Routes go by the clock, and these must still be open whenever the tests run.
        os.environ.update(MEDNET_HOME=f"{scratch}/home", MEDNET_ROUTE_DAYS="36500", PYTHONPATH=str(out))
        mednet("up")
        try:
            record_site(out, json.loads(mednet("env", "--json")))
        finally:
            mednet("down")
    write_json(out / "interface.json", releases.interface())


def mednet(*words):
    return subprocess.run(["mednet", *map(str, words)], check=True, stdout=subprocess.PIPE, text=True).stdout


def copy_what_users_copy(out):
    (out / "queries").mkdir()
    for query in CHECKOUT.glob("schema/**/queries/*.cypher"):
        shutil.copy(query, out / "queries")
    manual = (CHECKOUT / "docs/models.md").read_text()
    (out / "mymodels.py").write_text(re.search(r"```python\n(# mymodels.py.*?)```", manual, re.DOTALL)[1])


def record_site(out, env):
    login = env["MEDNET_NEO4J_USER"], env["MEDNET_NEO4J_PASSWORD"]
    with psycopg.connect(env["MEDNET_POSTGRES_URL"], autocommit=True) as postgres:
        erased = load(postgres)
        record_models(out)
        publish(out)
        with neo4j.GraphDatabase.driver(env["MEDNET_NEO4J_URL"], auth=login) as driver:
            example = driver.execute_query(EXPERT).records[0].data()
            postgres.execute(LAST_VIEW, [example["doctor"], example["first"]])
            record_graph(out, driver, example | {"erased": erased, "community": "D1"})
    options = ["--format=custom", "--schema=mednet", f"--file={out}/postgres.dump"]
    subprocess.run([pg_dump(), *options, env["MEDNET_POSTGRES_URL"]], check=True)
    for folder in ("snapshots", "models"):
        shutil.copytree(Path("home", folder), out / "home" / folder)
    (out / "releases.json").write_text(mednet("releases", "--format", "json"))


def load(postgres):
    """Gives the id of the doctor who was erased."""
    mednet("generate", "tables", "--scale", 0.0005)
    mednet("import", "tables")
    mednet("keywords", "--share", 0.3, "--count", 2)
    postgres.execute("UPDATE mednet.questions SET body = left(body, 40)")  # each word adds to a model's size
    [(erased,)] = postgres.execute(BUSIEST)
    mednet("sync")
    mednet("erase", erased, "--yes")
    return erased


def record_models(out):
    mednet("export", out / "snapshot")
    (out / "scores").mkdir()
    for case, (name, settings) in MODELS.items():
        folder = out / "models" / case
        options = [f"--set={setting}" for setting in settings]
        mednet("train", out / "snapshot", "--model", name, "--out", folder, *options)
        if case == "hybrid-with-encoder":
            perturb_encoder(folder)
        mednet("score", out / "snapshot", "--from", folder, "--out", case)
        lists = releases.some_lists(pd.read_parquet(case))
        lists.to_parquet(out / "scores" / f"{case}.parquet", index=False, compression="zstd")
        np.savez_compressed(out / "scores" / f"{case}.npz", **raw_scores(folder, out / "snapshot"))


def perturb_encoder(folder):
    """Validation leaves the encoder's output at zero on a site this small, which would hide its weights."""
    file, random = folder / "weights.safetensors", torch.Generator().manual_seed(0)
    weights = {name: tensor.clone() for name, tensor in load_file(file).items()}
    for name, tensor in weights.items():
        if name.startswith("encoder."):
            tensor += 0.5 * torch.randn(tensor.shape, generator=random)
    save_file(weights, file)
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["files"][file.name] = hashlib.sha256(file.read_bytes()).hexdigest()
    write_json(folder / "manifest.json", manifest)


def raw_scores(model, snapshot):
    trained = internal("load_model", "gnn.lifecycle.storage", "gnn.models.storage")(model)
    return releases.some_scores(trained.model, internal("read_snapshot", "gnn.data.storage")(snapshot))


def publish(out):
    """Leaves releases that were trained and rolled back, lists, open routes, vectors and communities."""
    mednet("refresh", "--from", out / "models/hybrid-with-encoder")
    mednet("refresh", "--model", "item-knn")
    mednet("rollback")
    mednet("atlas", "atlas.html", "--write", "--rounds", 1)
    mednet("check")


def record_graph(out, driver, example):
    driver.execute_query("CALL db.awaitIndexes()")
    graph = json.dumps(releases.dump_graph(driver), separators=(",", ":"))
    (out / "graph.json.gz").write_bytes(gzip.compress(graph.encode(), mtime=0))
    results = releases.query_results(driver, out / "queries", example)
    write_json(out / "example.json", example)
    (out / "results.json.gz").write_bytes(gzip.compress(json.dumps(results).encode(), mtime=0))


def pg_dump():
    return internal("postgres_bin", "store.servers.programs", "jobs.servers.programs")() / "pg_dump"


def internal(name, *modules):
    """A name that is not stable, from wherever this release has it."""
    found = (module for module in modules if (CHECKOUT / f"{module.replace('.', '/')}.py").exists())
    return getattr(import_module(f"mednet.{next(found)}"), name)


def write_json(file, content):
    file.write_text(json.dumps(content, indent=1) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
