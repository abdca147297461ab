"""What the heads for the horizon and for experts know of one doctor or one question."""

import numpy as np

from ....compiled import compiled, inner
from ....state.events import KINDS
from ....state.ragged import row
from ....state.state import GraphArrays
from ....state.timelines import ANSWER, ASK, COMMENT, DISMISS, SAVE, VIEW, TimelineArrays
from .naming import Feature, Values, features_of, named, write
from .site import OLDEST_DAYS, SiteArrays, days_ago, late_views, log_age, log_count, log_days

# A tally has a row for each kind of event. Its counts fade with half-lives of so many days, or never.
HOURS_6, DAYS_1, DAYS_4, DAYS_16, DAYS_64, DAYS_256, EVER = range(7)
# Then: the days since the last event, and on how many days and weeks there was one, at two half-lives each.
IDLE, DAILY_4, DAILY_24, WEEKLY_4, WEEKLY_24 = range(7, COLUMNS := 12)
TALLY_SHAPE = len(KINDS), COLUMNS
PERIODS = 63  # days or weeks; all earlier ones count as one


@inner
def activity_features(tally: np.ndarray) -> Values:
    """Of a doctor or a question alike."""
    views, answers, comments = tally[VIEW], tally[ANSWER], tally[COMMENT]
    return (
        named("viewed 0.25", log_count(views[HOURS_6])),
        named("viewed 1", log_count(views[DAYS_1])),
        named("viewed 4", log_count(views[DAYS_4])),
        named("viewed 16", log_count(views[DAYS_16])),
        named("viewed 64", log_count(views[DAYS_64])),
        named("viewed 256", log_count(views[DAYS_256])),
        named("viewed inf", log_count(views[EVER])),
        named("answered 1", log_count(answers[DAYS_1])),
        named("answered 4", log_count(answers[DAYS_4])),
        named("answered 16", log_count(answers[DAYS_16])),
        named("answered 64", log_count(answers[DAYS_64])),
        named("answered 256", log_count(answers[DAYS_256])),
        named("answered inf", log_count(answers[EVER])),
        named("commented 1", log_count(comments[DAYS_1])),
        named("commented 16", log_count(comments[DAYS_16])),
        named("commented inf", log_count(comments[EVER])),
        named("saved 16", log_count(tally[SAVE, DAYS_16])),
        named("saved inf", log_count(tally[SAVE, EVER])),
        named("dismissed inf", log_count(tally[DISMISS, EVER])),
        named("last viewed", log_days(views[IDLE])),
        named("regular viewed days 4", np.log(views[DAILY_4] + 0.1)),
        named("regular viewed days 24", np.log(views[DAILY_24] + 0.1)),
        named("regular viewed weeks 4", np.log(views[WEEKLY_4] + 0.1)),
        named("regular viewed weeks 24", np.log(views[WEEKLY_24] + 0.1)),
        named("last answered", log_days(answers[IDLE])),
        named("regular answered days 4", np.log(answers[DAILY_4] + 0.1)),
        named("regular answered days 24", np.log(answers[DAILY_24] + 0.1)),
        named("regular answered weeks 4", np.log(answers[WEEKLY_4] + 0.1)),
        named("regular answered weeks 24", np.log(answers[WEEKLY_24] + 0.1)),
    )


@inner
def doctor_features(site: SiteArrays, doctor: int, tally: np.ndarray) -> Values:
    """A habit says whether they go for old questions or fresh ones, and for popular or obscure ones."""
    graph, slow, papers = site.graph, site.slow, 0
    for paper in row(graph.own_papers, doctor):
        papers += paper.value <= site.now
    ages = fames = 0.0
    for event in row(graph.events.history, doctor):
        if event.kind == VIEW:
            ages += log_age(event.time, graph.created_at[event.node]) - slow.usual_age
            fames += np.log1p(graph.events.readers.sizes[event.node]) - slow.usual_fame
    return (
        named("authored 4", log_count(tally[ASK, DAYS_4])),
        named("authored 64", log_count(tally[ASK, DAYS_64])),
        named("authored inf", log_count(tally[ASK, EVER])),
        named("tenure", log_days(days_ago(site.now, graph.joined_at[doctor]))),
        named("papers", np.log1p(papers)),
        named("habit age", ages / (tally[VIEW, EVER] + 1)),
        named("habit fame", fames / (tally[VIEW, EVER] + 1)),
    )


@inner
def question_features(site: SiteArrays, question: int) -> Values:
    graph, asker = site.graph, site.graph.askers[question]
    views, asked = 0, int(asker >= 0)  # this question counts, also in training, where it is yet to come
    if asker >= 0:
        for event in row(graph.events.history, asker):
            views += event.kind == VIEW
            asked += event.kind == ASK and event.node != question
    return (
        named("new", log_days(days_ago(site.now, graph.created_at[question])), "new"),
        named("late views", np.log1p(late_views(graph, question)), "trending"),
        named("topics", np.log1p(graph.topics.sizes[question])),
        named("citations", np.log1p(graph.papers.sizes[question])),
        named("author viewed", np.log1p(views)),
        named("author authored", np.log1p(asked)),
    )


@inner
def doctor_orders(tally: np.ndarray) -> Values:
    """What a page might be sorted by, lowest first. The feature is the log of a node's place on that page."""
    return (
        named("active answered 4 place", -log_count(tally[ANSWER, DAYS_4]), "active"),
        named("active answered 16 place", -log_count(tally[ANSWER, DAYS_16]), "active"),
        named("active answered 64 place", -log_count(tally[ANSWER, DAYS_64]), "active"),
        named("active answered inf place", -log_count(tally[ANSWER, EVER]), "active"),
        named("active viewed 4 place", -log_count(tally[VIEW, DAYS_4]), "active"),
        named("active viewed 64 place", -log_count(tally[VIEW, DAYS_64]), "active"),
    )


@inner
def question_orders(tally: np.ndarray, age_days: float) -> Values:
    return (
        named("trending viewed 1 place", -log_count(tally[VIEW, DAYS_1]), "trending"),
        named("trending viewed 16 place", -log_count(tally[VIEW, DAYS_16]), "trending"),
        named("trending viewed 256 place", -log_count(tally[VIEW, DAYS_256]), "trending"),
        named("trending viewed inf place", -log_count(tally[VIEW, EVER]), "trending"),
        named("new place", age_days, "new"),
        named("trending last viewed place", tally[VIEW, IDLE], "trending"),
    )


def _activity(reason: str) -> list[Feature]:
    return [Feature(f"{reason} {name}", reason) for name, _ in features_of(activity_features)]


DOCTOR_ORDERS, QUESTION_ORDERS = features_of(doctor_orders), features_of(question_orders)
DOCTOR_FEATURES = [*_activity("active"), *features_of(doctor_features), *DOCTOR_ORDERS]
QUESTION_FEATURES = [*_activity("trending"), *features_of(question_features), *QUESTION_ORDERS]


@compiled
def describe_doctors(site: SiteArrays, doctors: np.ndarray, features: np.ndarray) -> None:
    """The last columns get the values to sort by, which the slow state then turns into places."""
    tally = np.zeros(TALLY_SHAPE)
    for at, doctor in enumerate(doctors):
        _tally_doctor(tally, site.graph.events, doctor, site.now)
        column = write(features[at], 0, activity_features(tally))
        column = write(features[at], column, doctor_features(site, doctor, tally))
        write(features[at], column, doctor_orders(tally))


@compiled
def describe_questions(site: SiteArrays, questions: np.ndarray, features: np.ndarray) -> None:
    tally = np.zeros(TALLY_SHAPE)
    for at, question in enumerate(questions):
        _tally_question(tally, site.graph.events, question, site.now)
        column = write(features[at], 0, activity_features(tally))
        column = write(features[at], column, question_features(site, question))
        write(
            features[at], column, question_orders(tally, days_ago(site.now, site.graph.created_at[question]))
        )


@compiled
def order_all(graph: GraphArrays, moment: float, doctors: np.ndarray, questions: np.ndarray) -> None:
    """Fills in every node's values to sort by, as of a moment."""
    tally = np.zeros(TALLY_SHAPE)
    for doctor in range(len(doctors)):
        _tally_doctor(tally, graph.events, doctor, moment)
        write(doctors[doctor], 0, doctor_orders(tally))
    for question in range(len(questions)):
        _tally_question(tally, graph.events, question, moment)
        write(questions[question], 0, question_orders(tally, days_ago(moment, graph.created_at[question])))


@inner
def _tally_doctor(tally: np.ndarray, events: TimelineArrays, doctor: int, now: float) -> None:
    tally[:], tally[:, IDLE] = 0, OLDEST_DAYS
    _tally(tally, row(events.history, doctor), now)


@inner
def _tally_question(tally: np.ndarray, events: TimelineArrays, question: int, now: float) -> None:
    tally[:], tally[:, IDLE] = 0, OLDEST_DAYS
    _tally(tally, row(events.readers, question), now)
    _tally(tally, row(events.responses, question), now)


@inner
def _tally(tally: np.ndarray, events: np.ndarray, now: float) -> None:
    """Of events in order. A habit outlasts a burst, so each day and week also counts just once."""
    for event in events:
        if event.time > now:
            break
        counts, days = tally[event.kind], days_ago(now, event.time)
        weight = np.exp2(-days / 256)
        for column in range(DAYS_256, -1, -1):
            counts[column] += weight
            weight = (weight * weight) ** 2 if weight > 1e-9 else 0.0
        for length, column in (1, DAILY_4), (7, WEEKLY_4):
            period = min(int(days / length), PERIODS)
            if not counts[EVER] or period < min(int(counts[IDLE] / length), PERIODS):
                counts[column] += np.exp2(-period / 4)
                counts[column + 1] += np.exp2(-period / 24)
        counts[EVER] += 1
        counts[IDLE] = days
