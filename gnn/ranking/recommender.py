"""A trained model on one snapshot."""

from ..data.anonymity import Anonymity
from ..data.relations import DAY
from ..data.snapshot import Snapshot
from ..models.base import Context
from ..state.state import state_of
from .calibration import expected_traffic
from .interests import Interests
from .lists import ListMaker, ListOptions
from .trained import TrainedModel


class Recommender(ListMaker):
    def __init__(
        self,
        trained: TrainedModel,
        snapshot: Snapshot,
        context: Context,
        options: ListOptions | None = None,
        anonymity: Anonymity | None = None,
    ) -> None:
        options, scorer = options or ListOptions(), trained.model.bind(snapshot, context)
        scorer = scorer.for_visit() if options.visit else scorer
        traffic = expected_traffic(snapshot, trained.horizon_days * DAY)
        state = state_of(snapshot)
        interests = Interests(state, options.own_words)
        super().__init__(trained, state, scorer, options, anonymity, traffic, interests)
        self.snapshot = snapshot
