"""An atlas as clusters alone, for the console. No figure or word in it rests on only a few doctors."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from ...gnn.coembedding.links import membership, tally, transposed
from ...gnn.data.rules import FEWEST_DOCTORS
from .build import VERDICTS, Atlas, MappedSide
from .describe import TERMS_IN_NAME, Cluster
from .page.render import colours, heat


def outline(atlas: Atlas) -> dict[str, Any]:
    rows, columns, flows = atlas.rows, atlas.columns, atlas.flows
    has_read = sp.csr_array(atlas.graph.links @ membership(columns.map.clusters) > 0, dtype=np.float32)
    readers = tally(transposed(membership(rows.map.clusters)), has_read)  # doctors' clusters x questions'
    large = [index for index, cluster in enumerate(rows.clusters) if cluster.size >= FEWEST_DOCTORS]
    read = np.flatnonzero(readers.sum(axis=0) >= FEWEST_DOCTORS).tolist()
    (row_colours, column_colours), heats = colours(flows), heat(flows)
    needs = {need.cluster: need for need in atlas.needs}

    def cell(row: int, column: int) -> dict[str, float] | None:
        is_safe = readers[row, column] >= FEWEST_DOCTORS
        return {"share": flows.share[row, column], "heat": heats[row, column]} if is_safe else None

    return {
        "verdict": atlas.verdict,
        "sentence": VERDICTS[atlas.verdict],
        "verb": atlas.graph.verb,
        "doctors": [
            _bubble(rows, row, row_colours[row])
            | {"name": _common_name(rows.clusters[row]), "cells": [cell(row, column) for column in read]}
            for row in large
        ],
        "questions": [
            _bubble(columns, column, column_colours[column])
            | {
                "name": columns.clusters[column].name,
                "readers": int(readers[:, column].sum()),
                "answerers": need.answerers if need and need.answerers >= FEWEST_DOCTORS else None,
                "unanswered": need.unanswered if need else None,
            }
            for column, need in zip(read, map(needs.get, read), strict=True)
        ],
    }


def _bubble(mapped: MappedSide, index: int, colour: str) -> dict[str, Any]:
    x, y = mapped.map.frames[-1, mapped.map.clusters == index].astype(float).mean(axis=0).round(2).tolist()
    cluster = mapped.clusters[index]
    return {"id": cluster.id, "size": cluster.size, "x": x, "y": y, "colour": colour}


def _common_name(cluster: Cluster) -> str:
    terms = [term for found in cluster.own.values() for term in found]
    common = [term.text for term in terms if round(term.share * cluster.size) >= FEWEST_DOCTORS]
    return ", ".join(common[:TERMS_IN_NAME]) or "mixed doctors"
