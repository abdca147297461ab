"""What the head for the visit knows of this moment, besides what joins the pair."""

import numpy as np

from ....algebra.heap import offer, sort_heap
from ....compiled import compiled, inner
from ....data.relations import DAY, HOUR
from ....state.ragged import last, row
from ....state.state import GraphArrays
from ....state.timelines import ANSWER, COMMENT, HALF_LIVES, SAVE, VIEW
from .event_index import LAST_EVENTS
from .naming import Values, features_of, named, write
from .site import events_before, late_views, log_count

# The half-lives of the state's counts of views.
MINUTES_10, HOURS_1, HOURS_4, DAYS_1, DAYS_4, DAYS_32, EVER = range(len(HALF_LIVES))
NEW, ACTIVE, HOURLY, DAILY, MONTHLY = range(PAGES := 5)  # the pages that a site would sort
PAGE_WEIGHTS = (1.0, 1.0, 0.5, 0.5, 0.3)  # how deep each is read
PAGE_LENGTH = 160
LAST_READERS = 8
LONG_AGO = 100 * DAY  # or never
SOON = HOUR / 6  # ages below this are much alike


@inner
def site_features(graph: GraphArrays, now: float, last_question_at: float) -> Values:
    """On a busy site, a question that is posted next will soon take the readers."""
    views = graph.events.site_views
    return (
        named("site views 0.167 h", _log_views(views, MINUTES_10, now)),
        named("site views 1 h", _log_views(views, HOURS_1, now)),
        named("site views 4 h", _log_views(views, HOURS_4, now)),
        named("site views 24 h", _log_views(views, DAYS_1, now)),
        named("site's last question", _log_minutes(min(now - last_question_at, LONG_AGO))),
    )


@inner
def visitor_features(graph: GraphArrays, doctor: int, now: float) -> Values:
    """A habit says whether they go for old questions or fresh ones, and for popular or obscure ones."""
    history, recent = row(graph.events.history, doctor), last(graph.events.history, doctor, LAST_EVENTS)
    last_at = age = fame = ages = fames = 0.0
    within_hour = within_day = within_week = 0
    views = firsts = unanswered = 0
    for event in recent:
        last_at, seconds = event.time, event.time - graph.created_at[event.node]
        age, fame = _log_minutes(min(seconds, LONG_AGO)), np.log1p(graph.events.readers.sizes[event.node])
        ages += age
        fames += fame
        within_hour += seconds < HOUR
        within_day += seconds < DAY
        within_week += seconds < 7 * DAY
        if event.kind == VIEW and graph.askers[event.node] != doctor:
            views += 1
            firsts += events_before(row(graph.events.readers, event.node), event.time) == 0
            unanswered += _first_time(row(graph.events.responses, event.node), ANSWER) >= event.time
    count = len(recent)
    return (
        named("doctor views 0.167 h", _log_events(history, VIEW, HOUR / 6, now)),
        named("doctor views 1 h", _log_events(history, VIEW, HOUR, now)),
        named("doctor views 4 h", _log_events(history, VIEW, 4 * HOUR, now)),
        named("doctor views 24 h", _log_events(history, VIEW, DAY, now)),
        named("doctor views 96 h", _log_events(history, VIEW, 4 * DAY, now)),
        named("doctor views 768 h", _log_events(history, VIEW, 32 * DAY, now)),
        named("doctor views inf h", _log_events(history, VIEW, np.inf, now)),
        named("doctor answers 96 h", _log_events(history, ANSWER, 4 * DAY, now)),
        named("doctor answers inf h", _log_events(history, ANSWER, np.inf, now)),
        named("idle", _log_minutes(now - last_at)),
        named("events", np.log1p(count)),
        named("habit age", ages / max(count, 1)),
        named("last age", age),
        named("habit fame", fames / max(count, 1)),
        named("last fame", fame),
        named("habit hour", (2 * within_hour + 1) / (count + 1)),
        named("habit day", (2 * within_day + 1) / (count + 1)),
        named("habit week", (2 * within_week + 1) / (count + 1)),
        named("habit first", (2 * firsts + 1) / (views + 1)),
        named("habit unanswered", (2 * unanswered + 1) / (views + 1)),
        named("tenure", _log_minutes(min(now - graph.joined_at[doctor], LONG_AGO))),
    )


@inner
def candidate_features(graph: GraphArrays, question: int, places: np.ndarray, now: float) -> Values:
    """Regulars read whatever is new. A question that draws rare visitors is being passed around."""
    events, asker = graph.events, graph.askers[question]
    views, responses = events.views[question], row(events.responses, question)
    created_at, viewed_at = graph.created_at[question], events.viewed_at[question]
    readers = last(events.readers, question, LAST_READERS)
    activity = total_activity = 0.0
    for reader in readers:
        activity = np.log1p(events.history.sizes[reader.node])
        total_activity += activity
    askers_events = events.history.sizes[asker] if asker >= 0 else 0
    asker_joined_at = graph.joined_at[asker] if asker >= 0 else -np.inf
    asker_viewed_at = _last_time(row(events.history, asker), VIEW) if asker >= 0 else 0.0
    return (
        named("place new", np.log1p(places[NEW]), "new"),
        named("place active", np.log1p(places[ACTIVE]), "trending"),
        named("place hour", np.log1p(places[HOURLY]), "trending"),
        named("place day", np.log1p(places[DAILY]), "trending"),
        named("place month", np.log1p(places[MONTHLY]), "trending"),
        named("question views 0.167 h", _log_views(views, MINUTES_10, now), "trending"),
        named("question views 1 h", _log_views(views, HOURS_1, now), "trending"),
        named("question views 4 h", _log_views(views, HOURS_4, now), "trending"),
        named("question views 24 h", _log_views(views, DAYS_1, now), "trending"),
        named("question views 96 h", _log_views(views, DAYS_4, now), "trending"),
        named("question views 768 h", _log_views(views, DAYS_32, now), "trending"),
        named("question views inf h", _log_views(views, EVER, now), "trending"),
        named("question answers 1 h", _log_events(responses, ANSWER, HOUR, now), "trending"),
        named("question answers inf h", _log_events(responses, ANSWER, np.inf, now), "trending"),
        named("question comments 1 h", _log_events(responses, COMMENT, HOUR, now), "trending"),
        named("question comments inf h", _log_events(responses, COMMENT, np.inf, now), "trending"),
        named("late views", np.log1p(late_views(graph, question)), "trending"),
        named("age", _log_minutes(now - created_at), "new"),
        named("last active", _log_minutes(now - max(viewed_at, created_at)), "trending"),
        named("last viewed", _log_minutes(min(now - viewed_at, LONG_AGO)), "trending"),
        named("last answered", _log_minutes(min(now - _last_time(responses, ANSWER), LONG_AGO)), "trending"),
        named("readers' events", total_activity / max(len(readers), 1), "trending"),
        named("last reader's events", activity, "trending"),
        named("asker's events", np.log1p(askers_events)),
        named("asker's tenure", _log_minutes(min(created_at - asker_joined_at, LONG_AGO))),
        named("asker's last view", _log_minutes(min(now - asker_viewed_at, LONG_AGO))),
    )


@inner
def contact_features(graph: GraphArrays, doctor: int, question: int, now: float) -> Values:
    """What a doctor has had the chance to see, and what they have just read and so may answer."""
    created_at = graph.created_at[question]
    last_at = viewed = commented = saved = 0.0
    events_since, like_age = 0, 0.0
    recent = last(graph.events.history, doctor, LAST_EVENTS)
    for event in recent:
        last_at = event.time
        events_since += event.time > created_at
        then, age = max(event.time - graph.created_at[event.node], 0) + SOON, max(now - created_at, 0) + SOON
        like_age += min(then, age) / max(then, age)
        if event.node == question:
            recency = 1 / np.sqrt(1 + max(now - event.time, 0) / HOUR)
            viewed += recency * (event.kind == VIEW)
            commented += recency * (event.kind == COMMENT)
            saved += recency * (event.kind == SAVE)
    active_at = max(graph.events.viewed_at[question], created_at)
    return (
        named("new since last event", created_at > last_at, "new"),
        named("active since last event", active_at > last_at, "trending"),
        named("events since asked", np.log1p(events_since), "new"),
        named("usual age", np.log((5 * like_age + 1) / (len(recent) + 1))),
        named("just viewed", viewed, "seen"),
        named("just commented", commented, "seen"),
        named("just saved", saved, "seen"),
    )


VISIT_FEATURES = features_of(site_features, visitor_features, candidate_features, contact_features)


@compiled
def describe_visits(
    graph: GraphArrays,
    now: float,
    places: np.ndarray,
    doctors: np.ndarray,
    questions: np.ndarray,
    features: np.ndarray,
) -> None:
    """`questions` has a row of candidates for each doctor."""
    last_question_at = 0.0
    for created_at in graph.created_at:
        last_question_at = max(last_question_at, created_at if created_at <= now else 0.0)
    of_site = site_features(graph, now, last_question_at)
    for at, doctor in enumerate(doctors):
        of_visitor = visitor_features(graph, doctor, now)
        for slot, question in enumerate(questions[at]):
            if question >= 0:
                columns = features[at, slot]
                column = write(columns, 0, of_site)
                column = write(columns, column, of_visitor)
                column = write(columns, column, candidate_features(graph, question, places[question], now))
                write(columns, column, contact_features(graph, doctor, question, now))


@compiled
def sort_pages(graph: GraphArrays) -> tuple[np.ndarray, np.ndarray]:
    """Each question's place on each page, up to `PAGE_LENGTH`, and a score for its best place."""
    events, count = graph.events, len(graph.visible)
    nodes, keys = np.full((PAGES, PAGE_LENGTH), -1), np.full((PAGES, PAGE_LENGTH), -np.inf)
    for question in range(count - 1, -1, -1):
        if graph.visible[question]:
            created_at, views = graph.created_at[question], events.views[question]
            orders = (  # being asked stands in for a first view
                created_at,
                max(events.viewed_at[question], created_at),
                max(views[HOURS_1], created_at / HOUR),
                max(views[DAYS_1], created_at / DAY),
                max(views[DAYS_32], created_at / (32 * DAY)),
            )
            for page in range(PAGES):
                if orders[page] > keys[page, 0]:
                    offer(nodes[page], keys[page], question, orders[page])

    places, on_top = np.full((count, PAGES), PAGE_LENGTH, np.int16), np.zeros(count, np.float32)
    for page in range(PAGES):
        sort_heap(nodes[page], keys[page])
        for place, question in enumerate(nodes[page]):
            if question >= 0:
                places[question, page] = place
                on_top[question] = max(on_top[question], PAGE_WEIGHTS[page] / (1 + place))
    return places, on_top


@inner
def _log_views(logs: np.ndarray, half_life: int, now: float) -> float:
    return log_count(np.exp2(max(logs[half_life] - now / HALF_LIVES[half_life], -60)))


@inner
def _log_events(events: np.ndarray, kind: np.int8, half_life: float, now: float) -> float:
    count = 0.0
    for at in range(len(events) - 1, -1, -1):
        halvings = (now - events[at].time) / half_life
        if halvings > 40:
            break
        if events[at].kind == kind:
            count += np.exp2(-halvings)
    return log_count(count)


@inner
def _first_time(events: np.ndarray, kind: np.int8) -> float:
    for event in events:
        if event.kind == kind:
            return event.time
    return np.inf


@inner
def _last_time(events: np.ndarray, kind: np.int8) -> float:
    for at in range(len(events) - 1, -1, -1):
        if events[at].kind == kind:
            return events[at].time
    return 0.0


@inner
def _log_minutes(seconds: float) -> float:
    return np.log(np.float32(1 + max(seconds, 0.0) / 60))
