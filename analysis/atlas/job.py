"""The `atlas` command: read a graph, map it, write the page, and perhaps the communities."""

from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import func, select, text

from ...etl.communities import Community, Reading, replace_communities
from ...etl.rules import IS_CLOSED_SQL
from ...gnn.coembedding.fit import MapConfig
from ...gnn.data.relations import Task
from ...gnn.data.snapshot import Snapshot
from ...gnn.data.storage import read_snapshot
from ...schema.tables import erased_doctors
from ...store.catalogue import ATLAS
from ...store.errors import SiteError
from ...store.runs import running
from ...store.site import Site
from ...store.summaries import make_summary
from .bigraph import Bigraph
from .build import Atlas, Embeddings, build_atlas
from .edge_list import edge_list_graph
from .outline import outline
from .page.render import render
from .shown import provenance
from .site_graph import site_graph

NAMES = "MATCH (d:Doctor) RETURN collect([d.id, d.name])"
CLOSED = text(f"SELECT id FROM mednet.questions AS q WHERE {IS_CLOSED_SQL}")


@dataclass(frozen=True)
class AtlasRequest:
    """The command's options. `source` is a snapshot or an edge list; None is the live graph."""

    page: Path
    source: Path | None
    task: Task
    config: MapConfig
    min_links: int
    encoding: str
    names: bool
    embeddings: bool
    model: Path | None
    write: bool

    @property
    def needs_servers(self) -> bool:
        return self.source is None or self.names or self.write


def make_atlas(site: Site, request: AtlasRequest) -> Atlas:
    """Holds no lock while it maps, so that syncs and publishing go on."""
    is_for_console = _is_for_console(site, request)
    request.page.parent.mkdir(parents=True, exist_ok=True)
    with running(site, ATLAS) if request.write else nullcontext():
        erasures = _erasures(site, request)
        graph, embeddings = _read(site, request)
        atlas = build_atlas(graph, request.config, embeddings, site.progress)
        html = render(atlas, request.source.resolve().name if request.source else "the live graph")
        with site.locks.holding("graph") if request.needs_servers else nullcontext():
            if _erasures(site, request) != erasures:
                raise SiteError("A doctor was erased while the atlas was being made; run it again.")
            if request.needs_servers:
                _refuse_closed(site, graph)
            _save(html, request.page)
            if is_for_console:
                _keep_for_console(site, atlas, html)
            if request.write:
                _write_communities(site, atlas, request.task)
    return atlas


def _is_for_console(site: Site, request: AtlasRequest) -> bool:
    """The console and the scheduler are known by their pages. Any other atlas is its maker's own."""
    page, may_be_shown = request.page.resolve(), request.source is None and not request.names
    if page == site.latest_atlas.resolve() and not may_be_shown:
        raise SiteError(f"The console shows {page}, so it takes no --names or --from; name another file.")
    scheduled = Path(ATLAS.arguments[0].format(home=site.home))
    return may_be_shown and page in (site.latest_atlas.resolve(), scheduled.resolve())


def _read(site: Site, request: AtlasRequest) -> tuple[Bigraph, Embeddings | None]:
    if request.source and not request.source.is_dir():
        return edge_list_graph(request.source, request.encoding).mappable(request.min_links), None
    snapshot = read_snapshot(request.source) if request.source else _live_snapshot(site)
    names = dict(site.graph.read(NAMES)[0][0]) if request.names else None
    graph = site_graph(snapshot, request.task, names).mappable(request.min_links)
    return graph, _embeddings(site, request.model, snapshot) if request.embeddings else None


def _live_snapshot(site: Site) -> Snapshot:
    from ...store.snapshots import catch_up

    return catch_up(site).snapshot


def _embeddings(site: Site, folder: Path | None, snapshot: Snapshot) -> Embeddings:
    from ...gnn.lifecycle.storage import load_model  # these load torch
    from ...store.models import context_of, model_of
    from ...store.releases import require_live_release
    from .embeddings import model_embeddings

    trained = load_model(folder) if folder else model_of(site, require_live_release(site))
    return model_embeddings(trained, snapshot, context_of(site))


def _erasures(site: Site, request: AtlasRequest) -> int | None:
    if not request.needs_servers:
        return None
    with site.engine.connect() as connection:
        return connection.scalar(select(func.count()).select_from(erased_doctors))


def _refuse_closed(site: Site, graph: Bigraph) -> None:
    """One that is closed after this is left to the next sync, which waits for our lock."""
    with site.engine.connect() as connection:
        closed = connection.scalars(CLOSED).all()
    if graph.columns.facts["id"].isin(closed).any():
        raise SiteError("A question was closed after its data was read; run it again, on current data.")


def _save(html: str, page: Path) -> None:
    with TemporaryDirectory(dir=page.parent, prefix=f".{page.name}.") as scratch:
        draft = Path(scratch, page.name)
        draft.write_bytes(html.encode())
        draft.replace(page)


def _keep_for_console(site: Site, atlas: Atlas, html: str) -> None:
    site.latest_atlas.parent.mkdir(parents=True, exist_ok=True)
    _save(html, site.latest_atlas)
    members = {
        cluster.id: [id for id, _, _ in atlas.columns.members(index)]
        for index, cluster in enumerate(atlas.columns.clusters)
    }
    with site.engine.begin() as connection:
        make_summary(connection, "atlas", lambda _: outline(atlas) | provenance(members, html.encode()))


def _write_communities(site: Site, atlas: Atlas, task: Task) -> None:
    communities = [
        Community(cluster.id, side, cluster.name, mapped.members(index))
        for side, mapped in (("doctor", atlas.rows), ("question", atlas.columns))
        for index, cluster in enumerate(mapped.clusters)
    ]
    readings = [
        Reading(doctors.id, questions.id, *(table[row, column].item() for table in atlas.flows))
        for row, doctors in enumerate(atlas.rows.clusters)
        for column, questions in enumerate(atlas.columns.clusters)
        if atlas.flows.lift[row, column] > 1
    ]
    replace_communities(site.graph, communities, readings, task, atlas.verdict, site.progress)
