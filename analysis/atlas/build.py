"""From a graph to its atlas: maps, named clusters, and the test of whether they are real."""

from collections.abc import Mapping
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool

import numpy as np
import pandas as pd
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

from ...gnn.coembedding.fit import MapConfig, SideMap, coembed, map_vectors
from ...gnn.coembedding.links import transposed
from ...gnn.coembedding.retrieval import Trial, Verdict, run_trial, verdict
from ...gnn.data.progress import Progress, silent
from .bigraph import Bigraph, Side
from .describe import Cluster, Flows, Need, describe, flows, unmet_demand

VERDICTS: dict[Verdict, str] = {
    "clear": "The communities are real: they predict links that the map never saw.",
    "weak": "The communities are weak: they predict unseen links only a little better than chance.",
    "none": "The communities are no better than chance: do not read anything into the clusters.",
    "untested": "The graph has too few links to test the communities: they may be no better than chance.",
}


@dataclass(frozen=True, eq=False)
class Embeddings:
    """A model's vectors, in frames indexed by id, under the noun of each side."""

    model: str
    vectors: Mapping[str, pd.DataFrame]


@dataclass(frozen=True, eq=False)
class MappedSide:
    side: Side
    map: SideMap
    clusters: list[Cluster]
    model_map: np.ndarray | None

    def members(self, cluster: int) -> list[tuple[str, float, float]]:
        """Each one's id, x and y."""
        inside = self.map.clusters == cluster
        x, y = self.map.frames[-1, inside].astype(float).round(4).T.tolist()
        return list(zip(self.side.facts["id"][inside].tolist(), x, y, strict=True))


@dataclass(frozen=True, eq=False)
class Atlas:
    graph: Bigraph
    rows: MappedSide
    columns: MappedSide
    flows: Flows
    needs: list[Need]
    trial: Trial | None
    model: str | None

    @property
    def verdict(self) -> Verdict:
        return verdict(self.trial)

    def summary(self) -> list[str]:
        sides = [
            f"{len(mapped.side.facts):,} {mapped.side.noun} in {len(mapped.clusters)} clusters"
            for mapped in (self.rows, self.columns)
        ]
        mapped = f"Mapped {' and '.join(sides)}, from {self.graph.links.nnz:,} {self.graph.link_noun}."
        return [line for line in (mapped, self.left_out(), VERDICTS[self.verdict]) if line]

    def left_out(self) -> str:
        sides = self.graph.rows, self.graph.columns
        counts = [f"{n:,} {side.noun} {why}" for side in sides for why, n in side.left_out.items()]
        return f"Left out: {', '.join(counts)}." if counts else ""


def build_atlas(
    graph: Bigraph, config: MapConfig, embeddings: Embeddings | None = None, progress: Progress = silent
) -> Atlas:
    """`graph` has been through `Bigraph.mappable`."""
    # A map keeps one core busy, so the trial's two are made beside this one. Ctrl-C does not wait for them.
    with threadpool_limits(1), ThreadPool(1) as pool:
        trial = pool.apply_async(run_trial, (graph.links, config, progress))
        rows, columns = coembed(graph.links, config, progress)
        return Atlas(
            graph=graph,
            rows=_mapped(graph.rows, graph.columns, graph.links, rows, embeddings, config),
            columns=_mapped(graph.columns, graph.rows, transposed(graph.links), columns, embeddings, config),
            flows=flows(graph.links, rows.clusters, columns.clusters),
            needs=unmet_demand(graph.demand, columns.clusters) if graph.demand else [],
            trial=trial.get(),
            model=embeddings.model if embeddings else None,
        )


def _mapped(
    side: Side,
    other: Side,
    links: sp.csr_array,
    map: SideMap,
    embeddings: Embeddings | None,
    config: MapConfig,
) -> MappedSide:
    model_map = None
    if embeddings:
        model_map = map_vectors(embeddings.vectors[side.noun].loc[side.facts["id"]].to_numpy(), links, config)
    return MappedSide(side, map, describe(side, other, links, map.clusters), model_map)
