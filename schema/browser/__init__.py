"""The kit for Neo4j Browser: saved queries, a style sheet and a guide."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).parent
STYLE = FOLDER / "style.grass"
GUIDE = FOLDER / "guide.html"
EXAMPLES = FOLDER / "examples.cypher"


class SavedQuery(NamedTuple):
    """The text opens with two comment lines, its title and what it shows."""

    name: str
    text: str

    @property
    def title(self) -> str:
        return self.text.splitlines()[0].removeprefix("// ")

    @property
    def about(self) -> str:
        return self.text.splitlines()[1].removeprefix("// ")

    @property
    def cypher(self) -> str:
        return self.text.split("\n", 2)[2]


def saved_queries(examples: Mapping[str, str]) -> list[SavedQuery]:
    """Each `$parameter` becomes its example, so that a query runs on one click and is edited in place."""

    def literal(parameter: re.Match[str]) -> str:
        return json.dumps(examples[parameter[1]], ensure_ascii=False)

    return [
        SavedQuery(path.stem.partition("-")[2], re.sub(r"\$(\w+)", literal, path.read_text("utf-8").strip()))
        for path in sorted((FOLDER / "queries").glob("*.cypher"))
    ]


def style_rules() -> dict[str, dict[str, str]]:
    """The style sheet in the form that Browser stores."""
    return {
        selector: dict(re.findall(r'([\w-]+): "?(.*?)"?;', body))
        for selector, body in re.findall(r"(\S+) \{\n(.*?)\n\}", STYLE.read_text(), re.DOTALL)
    }
