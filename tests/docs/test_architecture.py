import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")


def test_every_file_and_function_that_the_page_names_exists():
    files = re.findall(r"`(\w+/[\w/]+\.(?:py|sql|cypher))`", PAGE)
    functions = re.findall(r"`([\w/]+\.py)`:\s`(\w+)`", PAGE)

    assert len(functions) > 10
    assert [file for file in files if not (ROOT / file).is_file()] == []
    for file, name in functions:
        assert re.search(rf"(def|class) {name}\b", (ROOT / file).read_text(encoding="utf-8")), (file, name)


def test_the_example_of_a_feature_is_a_line_of_the_kernel():
    [line] = re.findall(r"^named\(.*", PAGE, re.MULTILINE)

    assert line in (ROOT / "gnn/models/hybrid/kernel/visit_features.py").read_text(encoding="utf-8")


def test_the_glossary_stays_short():
    words = PAGE.partition("## Words")[2].partition("\n## ")[0]

    assert 0 < len(re.findall(r"^\| ", words, re.MULTILINE)[1:]) <= 12
