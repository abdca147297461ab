"""What the atlas maps: two sides, the links between them, and what is known about each node."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

from ...gnn.coembedding.fit import SMALLEST_SIDE
from ...gnn.coembedding.links import core, degrees, sizes, transposed
from ...store.errors import SiteError


class Traits(NamedTuple):
    """One kind of term that describes nodes, such as topics."""

    heading: str
    terms: np.ndarray
    node_terms: sp.csr_array


@dataclass(frozen=True, eq=False)
class Side:
    """`noun` is plural, `letter` starts its clusters' ids, and `facts` has text columns, from `id` on."""

    noun: str
    letter: str
    facts: pd.DataFrame
    traits: list[Traits]
    left_out: dict[str, int] = field(default_factory=dict)

    def keep(self, nodes: np.ndarray) -> Self:
        traits = [kind._replace(node_terms=kind.node_terms[nodes]) for kind in self.traits]
        return replace(self, facts=self.facts.iloc[nodes].reset_index(drop=True), traits=traits)

    def noting(self, left_out: dict[str, int]) -> Self:
        return replace(self, left_out={why: n for why, n in (self.left_out | left_out).items() if n})


class Demand(NamedTuple):
    """Questions x doctors, with every doctor, whether on the map or not."""

    readers: sp.csr_array
    answerers: sp.csr_array


@dataclass(frozen=True, eq=False)
class Bigraph:
    """The rows `verb` the columns: doctors *read* questions. `link_noun` is plural."""

    rows: Side
    columns: Side
    links: sp.csr_array
    verb: str
    link_noun: str
    demand: Demand | None = None

    def mappable(self, min_links: int) -> Self:
        """Without the nodes that have too few links; refuses a graph that is too small to map."""
        kept = core(self.links, min_links)
        self._check_size(kept.links, min_links)
        return replace(
            self,
            rows=self._trimmed(self.rows, self.links, kept.rows, min_links),
            columns=self._trimmed(self.columns, transposed(self.links), kept.columns, min_links),
            links=kept.links,
            demand=self.demand and Demand(*(matrix[kept.columns] for matrix in self.demand)),
        )

    def _trimmed(self, side: Side, links: sp.csr_array, kept: np.ndarray, min_links: int) -> Side:
        isolated = int(np.sum(degrees(links) == 0))
        thin = len(side.facts) - len(kept) - isolated
        why = {f"with no {self.link_noun}": isolated, f"with fewer than {min_links} {self.link_noun}": thin}
        return side.keep(kept).noting(why)

    def _check_size(self, kept: sp.csr_array, min_links: int) -> None:
        if not self.links.nnz:
            raise SiteError(f"There are no {self.link_noun} to map; import some, or choose a wider subgraph.")
        rows, columns = sizes(kept)
        if min(rows, columns) < SMALLEST_SIDE:
            remedy = "lower --min-links" if min_links > 1 else "give it more data or a wider subgraph"
            raise SiteError(
                f"The graph is too small to map: its {self.link_noun} join {rows:,} {self.rows.noun} and "
                f"{columns:,} {self.columns.noun}, and each side needs {SMALLEST_SIDE}; {remedy}."
            )
