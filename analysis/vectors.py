"""Keeps the vector index behind "questions like this one" up to date."""

from ..etl.communities import write_question_vectors
from ..gnn.data.placements import placements_of
from ..gnn.data.snapshot import Snapshot
from ..gnn.features.text import text_vectors
from ..store.encoders import encoder_of
from ..store.site import Site


def index_questions(site: Site, snapshot: Snapshot) -> None:
    """Give every question, old or new, the vector of its text: TF-IDF's axes move with the data.

    A closed question gets none, and has no part in those axes.
    """
    snapshot = snapshot.select(question=~placements_of(snapshot).closed)
    if snapshot.questions.empty:
        return
    vectors = text_vectors(snapshot, encoder_of(site.settings))
    with site.locks.holding("graph"):
        write_question_vectors(site.graph, snapshot.questions.index.to_numpy(), vectors, site.progress)
