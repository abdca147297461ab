"""The points and links that the page's script reads, packed small."""

import base64
import gzip
import json
from typing import Any

import numpy as np
import scipy.sparse as sp

from ....gnn.coembedding.links import degrees
from ..build import Atlas, MappedSide

FINAL_GRID, EARLIER_GRID = 2048, 256


def payload(atlas: Atlas, row_colours: list[str], column_colours: list[str]) -> str:
    """JSON, gzipped, in base64: so no user's text is ever parsed as HTML."""
    content = {
        "rows": _side(atlas.rows, row_colours),
        "columns": _side(atlas.columns, column_colours),
        "links": _links(atlas.graph.links),
        "linkNoun": atlas.graph.link_noun,
    }
    text = json.dumps(content, separators=(",", ":"))
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=5, mtime=0)).decode()


def _side(mapped: MappedSide, colours: list[str]) -> dict[str, Any]:
    *earlier, final = mapped.map.frames
    return {
        "noun": mapped.side.noun,
        "facts": mapped.side.facts.to_dict("list"),
        "clusterOf": mapped.map.clusters.tolist(),
        "clusters": [
            {"id": cluster.id, "name": cluster.name, "colour": colour}
            for cluster, colour in zip(mapped.clusters, colours, strict=True)
        ],
        "rounds": [*(_frame(points, EARLIER_GRID) for points in earlier), _frame(final, FINAL_GRID)],
        "model": None if mapped.model_map is None else _frame(mapped.model_map, FINAL_GRID),
    }


def _frame(points: np.ndarray, grid: int) -> dict[str, Any]:
    x, y = (points * grid).astype(int).T.tolist()
    return {"grid": grid, "x": x, "y": y}


def _links(links: sp.csr_array) -> dict[str, list[int]]:
    """Each row's columns as the steps from one to the next, which compress better than the indexes."""
    links = links.sorted_indices()
    steps, firsts = np.diff(links.indices, prepend=0), links.indptr[:-1]
    steps[firsts] = links.indices[firsts]
    return {"counts": degrees(links).tolist(), "steps": steps.tolist()}
