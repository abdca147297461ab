import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")


def test_every_file_and_function_that_the_page_names_exists():
    files = re.findall(r"`(\w+/[\w/]+\.(?:py|sql|cypher))`", PAGE)
    functions = re.findall(r"`([\w/]+\.py)`:\s`(\w+)`", PAGE)

    assert len(functions) > 15
    assert [file for file in files if not (ROOT / file).is_file()] == []
    for file, name in functions:
        assert re.search(rf"(def|class) {name}\b", (ROOT / file).read_text(encoding="utf-8")), (file, name)
