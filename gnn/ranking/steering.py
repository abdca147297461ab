"""What moves a question in a list, whatever the model: pins, follows, interests and being passed over."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

import numpy as np

from ..data.relations import ABOUT, FOLLOWS, Task
from ..data.rules import EVERYONE, FOLLOWED, PINNED, folded
from ..state.state import State
from .interests import Interests, Reason, Texts, reads_of

FREE_PASSES = 2  # after so many showings, each further one doubles a question's place in the list
MOST_DOUBLINGS = 20
LEAST_FOLLOWED_SHARE = 0.25
INTERESTS_SHARE = 0.5  # of a first list; the rest shows what the site has besides
NEWCOMERS_READS = 10  # so many reads halve the share of a list that goes to followed topics

# For some doctors' ids: (doctor, task, question, how often it was shown to them).
Passes = Callable[[Sequence[str]], Iterable[tuple[str, Task, str, float]]]


@dataclass(frozen=True)
class Steer:
    """Of one list. `followed` has the questions of each topic or interest, which get a `share` of it."""

    pins: Sequence[int] = ()
    followed: Mapping[Reason, np.ndarray] = field(default_factory=dict)
    share: float = 0
    passes: Mapping[int, float] = field(default_factory=dict)

    def sunk(self, questions: np.ndarray) -> np.ndarray:
        """The order in which to show a ranking, whose padding stays last."""
        factors = np.array([self._factor(question) for question in questions.tolist()])
        return np.lexsort((factors, np.arange(1, len(questions) + 1) * factors, questions < 0))

    def arranged(self, ranking: np.ndarray, scores: np.ndarray) -> dict[int, Reason | None]:
        """The list's questions in order, with a reason for each that the model did not put there.

        `scores` has every question's, and -inf for those that the list may not hold.
        """
        size, followed = len(ranking), self._in_turns(scores, len(ranking))
        others = [question for question in ranking.tolist() if question >= 0 and question not in followed]
        # Each source has evenly spaced turns, but a followed question never stands lower than by its score.
        turns = {
            each: min((place + 1) / max(1 - self.share, 1e-9), size + place)
            for place, each in enumerate(others)
        }
        turns |= {
            each: (place / self.share + 1) * self._factor(each) - 1 for place, each in enumerate(followed)
        }
        for place, question in enumerate(ranking.tolist()):
            if question in followed:
                turns[question] = min(turns[question], place + 0.5)
        entries: dict[int, Reason | None] = {
            pin: (PINNED, None) for pin in self.pins if scores[pin] > -np.inf
        }
        for question in sorted(turns, key=turns.__getitem__):
            entries.setdefault(question, followed.get(question))
        return dict(list(entries.items())[:size])

    def _factor(self, question: int) -> float:
        return 2 ** min(max(self.passes.get(question, 0) - FREE_PASSES, 0), MOST_DOUBLINGS)

    def _in_turns(self, scores: np.ndarray, size: int) -> dict[int, Reason]:
        """Each topic's best question, then each one's next, so that a quiet topic gets its turn."""
        rankings = []
        for reason, questions in self.followed.items():
            best = questions[np.argsort(-scores[questions], kind="stable")[: size + len(self.passes)]]
            best = best[scores[best] > -np.inf]
            rankings.append([(question, reason) for question in best[self.sunk(best)].tolist()])
        found: dict[int, Reason] = {}
        for turn in zip_longest(*rankings):
            for question, reason in sorted(filter(None, turn), key=lambda entry: -scores[entry[0]]):
                found.setdefault(question, reason)
        return found


class Steering:
    """A pin is for the list to view. A pin or a follow lifts an anonymous question only in a list that
    `is_private`. A sync writes pins into stored lists, and does not know from whom to keep such a question.
    """

    def __init__(self, state: State, passes: Passes | None, interests: Interests, is_private: bool) -> None:
        self._state, self._passes, self._interests = state, passes, interests
        self._is_liftable = ~state.questions["is_anonymous"] | is_private
        self._pins: dict[str, list[int]] = {}

    def of(self, doctors: np.ndarray, texts: Texts) -> dict[Task, list[Steer]]:
        ids = self._state.doctors.ids[doctors].tolist()
        passes, specialties = self._passed_over(ids), self._state.doctors["specialty"][doctors]
        steers: dict[Task, list[Steer]] = {"view": [], "answer": []}
        interests = self._interests.of(texts, self._is_liftable)
        for doctor, id, specialty in zip(doctors.tolist(), ids, specialties, strict=True):
            pins, followed = self._pins_for(specialty), self._follows(doctor, interests.get(id, {}))
            steers["view"].append(Steer(pins, *followed, passes.get((id, "view"), {})))
            steers["answer"].append(Steer((), *followed, passes.get((id, "answer"), {})))
        return steers

    def about(self, topics: Sequence[str]) -> np.ndarray:
        """Which questions have any of these topics."""
        _, questions = self._state.links[ABOUT].backward.gather(self._state.nodes["topic"].known(topics))
        return np.bincount(questions["node"], minlength=self._state.questions.count) > 0

    def _passed_over(self, ids: list[str]) -> dict[tuple[str, Task], dict[int, float]]:
        found, indexes = defaultdict[tuple[str, Task], dict[int, float]](dict), self._state.questions.index
        for doctor, task, question, count in self._passes(ids) if self._passes else ():
            if question in indexes:
                found[doctor, task][indexes[question]] = count
        return found

    def _pins_for(self, specialty: str) -> list[int]:
        """The newest first."""
        if specialty not in self._pins:
            pinned, questions = self._state.placements.pinned, self._state.questions
            pins = {*pinned.get(EVERYONE, ()), *pinned.get(folded(specialty), ())}
            dated = ((questions["created_at"][pin], questions.ids[pin], pin) for pin in pins)
            self._pins[specialty] = [pin for *_, pin in sorted(dated, reverse=True) if self._is_liftable[pin]]
        return self._pins[specialty]

    def _follows(
        self, doctor: int, interests: dict[Reason, np.ndarray]
    ) -> tuple[dict[Reason, np.ndarray], float]:
        state, followed = self._state, dict[Reason, np.ndarray]()
        for topic in state.links[FOLLOWS].forward[doctor]["node"].tolist():
            questions = state.links[ABOUT].backward[topic]["node"]
            followed[FOLLOWED, str(state.nodes["topic"].ids[topic])] = questions[self._is_liftable[questions]]
        if not followed and not interests:
            return {}, 0
        newness = 1 / (1 + reads_of(state, doctor) / NEWCOMERS_READS)
        share = max(newness, LEAST_FOLLOWED_SHARE) if followed else INTERESTS_SHARE * newness
        return followed | interests, share
