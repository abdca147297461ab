"""The manual as a whole: its links lead somewhere, and each of its examples has a test."""

import re
import shlex
import tomllib
from collections import Counter

import pytest
import yaml
from typer.main import get_command

from mednet.jobs.cli import app
from support.manual import DOCS, ROOT, blocks

PAGES = [*ROOT.glob("*.md"), *sorted(DOCS.glob("*.md"))]
FENCED = re.compile(r"^ *```(\w*)\n.*?^ *```", re.DOTALL | re.MULTILINE)
TASKS, OPERATING, IMPORTERS = "docs/test_tasks.py", "docs/test_operating.py", "etl/importers"
# The number of a page's blocks in each language, and the tests that run them. Blocks of `text` are pictures
# or output. Those that install or need Docker cannot run, and are checked in this file.
EXAMPLES = {
    "README.md": ({"sh": 1}, ["docs/test_manual.py"]),
    "analysts.md": ({"sh": 4, "cypher": 2}, [OPERATING]),
    "apps.md": ({"sh": 6}, [TASKS]),
    "console.md": ({"sh": 1, "ini": 1}, [TASKS]),
    "cypher.md": ({"python": 1, "javascript": 1, "sql": 1}, ["docs/test_examples.py", TASKS]),
    "discourse.md": ({"sh": 1, "sql": 1}, [f"{IMPORTERS}/test_discourse.py"]),
    "editors.md": ({"sh": 2, "sql": 1}, [TASKS]),
    "erasing.md": ({"sh": 1}, [OPERATING]),
    "experiments.md": ({"sh": 1}, [OPERATING]),
    "experts.md": ({"sh": 3}, [TASKS]),
    "gpu.md": ({"sh": 2}, [OPERATING]),
    "graph.md": ({"cypher": 1, "python": 1}, [TASKS]),
    "importing.md": ({"sh": 2, "toml": 1}, [f"{IMPORTERS}/test_mapping.py"]),
    "install.md": ({"sh": 1}, ["docs/test_manual.py"]),
    "mail.md": ({"sh": 4}, [TASKS]),
    "models.md": ({"sh": 2, "python": 1}, [OPERATING]),
    "performance.md": ({"sh": 1}, [OPERATING]),
    "quickstart.md": ({"sh": 5}, [TASKS]),
    "runbook.md": ({"sh": 4}, [OPERATING, "docs/test_restore.py"]),
    "search.md": ({"sh": 2, "sql": 1}, [TASKS]),
    "study.md": ({"sh": 1}, ["gnn/test_commands.py"]),
    "sync.md": ({"sh": 1}, [OPERATING]),
}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def read(path):
    return path.read_text(encoding="utf-8")


def links(page):
    """Each link within the repository, as a file and an anchor."""
    for address in re.findall(r"\]\((?!https?://)([^)]+)\)", FENCED.sub("", read(page))):
        file, _, anchor = address.partition("#")
        yield (page.parent / file).resolve() if file else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", read(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def lines(page):
    return [shlex.split(line, comments=True) for line in "".join(blocks(page, "sh")).splitlines()]


@each_page
def test_every_example_is_claimed_by_a_test(page):
    languages, tests = EXAMPLES.get(page.name, ({}, []))

    assert Counter(name for name in FENCED.findall(read(page)) if name != "text") == languages
    assert [test for test in tests if page.name not in read(ROOT / "tests" / test)] == []


@each_page
def test_every_link_leads_somewhere(page):
    dead = [
        f"{file.name}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]

    assert dead == []


def test_the_readme_leads_to_every_page():
    assert set(DOCS.glob("*.md")) - {file for file, _ in links(ROOT / "README.md")} == set()


@each_page
def test_every_command_and_option_that_is_named_exists(page):
    for named in re.findall(r"(?:^|`|\$\()mednet ([^`\n|>&#)]+)", read(page), re.MULTILINE):
        if not re.match(r"[a-z]+( |$)", named) or f"\nmednet {named}" in FENCED.sub("", read(page)):
            continue  # a sentence that begins with the product's name
        command, words = get_command(app), named.split()
        while words and hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        options = {name for each in command.params for name in (*each.opts, *each.secondary_opts)}
        assert set(re.findall(r"(?<!\S)--[\w-]+", named)) <= options | {"--help"}, named


def test_the_makefile_has_the_targets_that_are_named():
    named = {target for page in PAGES for target in re.findall(r"(?m)(?:^|`)make ([\w-]+)", read(page))}

    assert {"demo", "install", "test"} <= named <= set(re.findall(r"(?m)^([\w-]+):", read(ROOT / "Makefile")))


def test_the_steps_for_compose_name_its_services_and_set_the_variables_that_it_needs():
    passwords, databases, load, _, status = lines(DOCS / "install.md")
    compose = read(ROOT / "docker-compose.yml")

    assert {*databases[-3:], load[-3], status[-3]} <= set(yaml.safe_load(compose)["services"])
    assert set(re.findall(r"n?([A-Z\d_]+)=%s", " ".join(passwords))) == set(
        re.findall(r"\{(\w+):\?", compose)
    )


def test_the_wheel_has_the_files_that_the_manual_says_to_copy():
    folders = tomllib.loads(read(ROOT / "pyproject.toml"))["tool"]["setuptools"]["data-files"]
    shipped = {
        f"{folder}/{file.name}"
        for folder, globs in folders.items()
        for glob in globs
        for file in ROOT.glob(glob)
    }
    linked = {str(file.relative_to(ROOT)) for page in PAGES for file, _ in links(page) if file.is_file()}
    to_copy = {name for name in linked if name.startswith(("examples/", "deploy/", "schema/queries/"))}

    assert {"examples/mailer.py", "examples/discourse.toml"} <= to_copy
    assert {f"share/mednet/{name}" for name in to_copy | {"schema/queries/feed.cypher"}} <= shipped
