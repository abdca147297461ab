"""The kit, filled in with ids from the graph: as pages that load it into Browser, or as files."""

from pathlib import Path

from ...etl.graph import Graph
from ...gnn.reports.rendering import render_template
from ...schema.browser import EXAMPLES, GUIDE, STYLE, SavedQuery, saved_queries, style_rules

LOADER = Path(__file__).with_name("loader.html")


def kit_queries(graph: Graph) -> list[SavedQuery]:
    return saved_queries(graph.read(EXAMPLES.read_text())[0].data())


def guide_page(queries: list[SavedQuery]) -> str:
    return render_template(GUIDE, queries=queries)


def loader_page(queries: list[SavedQuery], browser_query: str) -> str:
    favourites = [{"id": f"mednet-{name}", "folder": "mednet", "content": text} for name, text in queries]
    return render_template(LOADER, favourites=favourites, style=style_rules(), browser_query=browser_query)


def save_kit(queries: list[SavedQuery], folder: Path) -> None:
    files = {f"{name}.cypher": f"{text}\n" for name, text in queries}
    files |= {STYLE.name: STYLE.read_text(), GUIDE.name: guide_page(queries)}
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
