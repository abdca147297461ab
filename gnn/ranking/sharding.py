"""Scoring shared out by doctor: each process ranks its own doctors into its own file."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..data.lists import LIST_COLUMNS
from ..errors import GnnError
from ..models.base import Context
from ..training import cluster
from .recommender import Recommender

NUMBERS = {"rank": pa.int32(), "score": pa.float32()}
SCHEMA = pa.schema([(name, NUMBERS.get(name, pa.string())) for name in LIST_COLUMNS], {"version": "1"})


def write_shard(recommender: Recommender, folder: Path, context: Context) -> int:
    """Writes this process's share of the lists, and returns how many doctors all processes served."""
    if any(cluster.gathered(folder.exists() and any(folder.iterdir()))):
        raise GnnError(f"{folder} is not empty; name a new or empty folder with --out")
    folder.mkdir(parents=True, exist_ok=True)
    doctors = np.flatnonzero(recommender.rules.served)[cluster.rank() :: cluster.size()]
    file = folder / f"lists-{cluster.rank() + 1}-of-{cluster.size()}.parquet"
    draft = file.with_name(f".{file.name}")
    with pq.ParquetWriter(draft, SCHEMA) as writer:
        batches = len(recommender.batches(doctors))
        for lists in context.progress(recommender.lists(doctors), "Scoring", batches):
            writer.write_table(pa.Table.from_pandas(lists.rows, SCHEMA, preserve_index=False))
    draft.replace(file)
    return sum(cluster.gathered(len(doctors)))
