"""Every job, declared once. Its record, its locks, the scheduler and the site's health follow from this."""

from dataclasses import dataclass
from typing import Literal

from .cron import OFF

# "lists" is for a whole publication. "live" is for what a follower writes: lists for the visit, and routes.
Lock = Literal["training", "lists", "live", "graph"]
# Always taken in this order, so none can deadlock. Jobs of any release know a lock by its number.
LOCKS: dict[Lock, int] = {"training": 0, "lists": 1, "live": 3, "graph": 2}


@dataclass(frozen=True)
class Job:
    """A `mednet` command whose runs are recorded."""

    name: str
    # Held from its start to its end. A step may take a later lock for a while.
    locks: tuple[Lock, ...] = ()

    # The default of MEDNET_SCHEDULE_<NAME>, if it has a timetable, and what the scheduler then passes to it.
    cron: str = OFF
    arguments: tuple[str, ...] = ()
    # When a job that has never run is first due. Its first time counts from the site's first run of any job.
    # The last is due whenever publishing has been cut off, and never otherwise.
    first_due: Literal["at once", "at its time", "at its time, given a release", "when cut off"] = (
        "at its time"
    )
    # Jobs that go first when they are due at the same time.
    after: tuple[str, ...] = ()

    # Whether a failure by hand, too, makes the site unhealthy. A refused file or a mistyped id does not.
    is_watched: bool = False
    # A failure stands until the job succeeds, or one of these, which include its work.
    mended_by: tuple["Job", ...] = ()
    # Whether its run notes how far each long step has got, for the console.
    shows_steps: bool = False


REFRESH = Job(
    "refresh",
    locks=("training",),
    cron="0 3 * * *",
    first_due="at once",
    after=("sync", "resume"),
    is_watched=True,
    shows_steps=True,
)
UPDATE = Job(
    "update",  # takes "lists" and "live" unless a follower does its work
    cron="*/15 * * * *",
    first_due="at its time, given a release",
    after=("sync",),
    is_watched=True,
    mended_by=(REFRESH,),
)
SYNC = Job(
    "sync",  # takes "graph", and lets it go between the steps of spreading pins
    cron="* * * * *",
    first_due="at once",
    is_watched=True,
    mended_by=(UPDATE, REFRESH),
)
# With --sync, since the site goes on writing and its lag is no difference.
CHECK = Job("check", locks=("graph",), cron="0 6 * * 0", arguments=("--sync",), is_watched=True)
ATLAS = Job(
    "atlas",
    arguments=("{home}/reports/atlas.html", "--write"),
    first_due="at its time, given a release",
    shows_steps=True,
)
IMPORT = Job("import")  # scheduled by naming a mapping, and then run before each sync
ROLLBACK = Job("rollback", locks=("lists", "live"), shows_steps=True)
EXPERIMENT = Job("experiment", shows_steps=True)  # a start, a stop or a promotion, each with its own locks
RESUME = Job(
    "resume",
    cron="* * * * *",
    first_due="when cut off",
    mended_by=(REFRESH, ROLLBACK, EXPERIMENT),
    shows_steps=True,
)
ERASE = Job("erase", locks=tuple(LOCKS))
FOLLOW = Job("follow")  # never ends, so it has no timetable; each of its loads is a run

# Add at the end: schedulers of any release take turns by a job's place here.
JOBS = (SYNC, UPDATE, REFRESH, CHECK, ATLAS, IMPORT, ROLLBACK, ERASE, FOLLOW, EXPERIMENT, RESUME)
