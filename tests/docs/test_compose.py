"""What Compose runs before the Neo4j image's entrypoint. A script stands in for the container."""

import hashlib
import os
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from mednet.store.servers import programs

SERVICES = yaml.safe_load((Path(__file__).parents[2] / "docker-compose.yml").read_text())["services"]
# As the image's does, it refuses a NEO4J_AUTH with a second slash, and runs any other command than `neo4j`.
ENTRYPOINT = """#!/bin/bash -euf
[[ ${NEO4J_AUTH:-} != */*/* ]]
[[ $1 == neo4j ]] || { shift; exec $ADMIN "$@"; }
echo $NEO4J_server_memory_heap_max__size $NEO4J_server_memory_pagecache_size
"""


@pytest.fixture
def start(tmp_path):
    """Gives the sizes of the heap and of the page cache."""

    def start(host_mb=16000, limit="max", admin="true", **dotenv):
        def fill(text):
            given = lambda found: dotenv.get(found[1]) or found[2] or ""  # noqa: E731
            return re.sub(r"\$\$|\$\{(\w+)(?::-(.*?)|:\?.*?)?\}", lambda f: given(f) if f[1] else "$", text)

        dotenv.setdefault("NEO4J_PASSWORD", "a plain password")
        files = {
            "/startup/docker-entrypoint.sh": ENTRYPOINT,
            "/proc/meminfo": f"MemTotal: {host_mb * 1024} kB\n",
            "/sys/fs/cgroup/memory.max": f"{limit}\n",
        }
        service = SERVICES["neo4j"]
        words = [*service.get("entrypoint", ["tini", "-g", "--", *list(files)[:1]]), "neo4j"]
        command = [fill(word) for word in words[words.index("--") + 1 :]]
        for path, content in files.items():
            stand_in = tmp_path / Path(path).name
            stand_in.write_text(content)
            stand_in.chmod(0o755)
            command = [word.replace(path, str(stand_in)) for word in command]
        variables = {name: fill(value) for name, value in service["environment"].items()}
        variables |= {"PATH": os.defpath, "LANG": "C.UTF-8", "NEO4J_HOME": str(tmp_path), "ADMIN": admin}
        return subprocess.check_output(command, env=variables, cwd=tmp_path, text=True).split()[-2:]

    return start


@pytest.mark.parametrize(
    ("machine", "sizes"),
    [
        ({"host_mb": 4000}, ["1000m", "1000m"]),
        ({"host_mb": 64000}, ["3072m", "3072m"]),
        ({"limit": 2 * 2**30}, ["512m", "512m"]),
        ({"host_mb": 4000, "MEDNET_NEO4J_HEAP_MB": "2000"}, ["2000m", "1000m"]),
        ({"host_mb": 4000, "MEDNET_NEO4J_PAGE_CACHE_MB": "64"}, ["1000m", "64m"]),
    ],
)
def test_neo4js_memory_fits_the_host(start, machine, sizes):
    assert start(**machine) == sizes


@pytest.mark.parametrize("password", ["@@a/b/true '\"$HOME` \\ #*é", "--a/b=c+d"])
def test_neo4j_stores_any_password_as_it_is(start, tmp_path, password):
    (tmp_path / "conf").mkdir()
    (tmp_path / "conf/neo4j.conf").touch()
    java = f"{programs.java_home()}/bin/java -XX:TieredStopAtLevel=1 -cp {programs.neo4j_jars()}/*"

    start(admin=f"{java} org.neo4j.cli.AdminTool", NEO4J_PASSWORD=password)

    _, stored, salt, rounds = (tmp_path / "data/dbms/auth.ini").read_text().split(":")[1].split(",")
    digest = bytes.fromhex(salt) + password.encode()
    for _ in range(int(rounds)):
        digest = hashlib.sha256(digest).digest()
    assert digest == bytes.fromhex(stored)


def test_postgres_takes_any_password_since_none_is_in_a_url():
    variables = SERVICES["scheduler"]["environment"]
    assert "$" not in variables["MEDNET_POSTGRES_URL"] and "POSTGRES_PASSWORD" in variables["PGPASSWORD"]
