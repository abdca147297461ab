"""What is known of the servers, the sync, the live release and the jobs."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, computed_field


class ServerStatus(BaseModel):
    up: bool = False
    error: str | None = None


class SyncStatus(BaseModel):
    waiting_changes: int
    lag_seconds: float
    synced_at: datetime | None


class ListsStatus(BaseModel):
    lag_seconds: float  # the age of the oldest change that the lists do not reflect, synced or not
    follower: str | None  # the one that is publishing


class WebhookStatus(BaseModel):
    waiting: int
    lag_seconds: float  # the age of the oldest notification that has not been delivered
    failure: str | None  # of the last attempt


class GraphStatus(BaseModel):
    release: int | None
    recommendations: int


class ReleaseStatus(BaseModel):
    id: int
    model: str
    model_folder: str
    outcome: str
    message: str | None
    published_at: datetime
    age_seconds: float
    fallback_share: float | None
    refusals_in_a_row: int
    ended_experiment: str | None


class JobStatus(BaseModel):
    job: str
    outcome: str | None
    message: str | None
    started_at: datetime | None
    seconds: float | None
    done_at: datetime | None
    running: str | None


class ScheduledStatus(BaseModel):
    job: str
    cron: str
    tried_at: datetime
    failure: str | None
    idle_seconds: float


class Status(BaseModel):
    """What `status --json` prints. Parts that a lost server would have given are null."""

    version: Literal[1] = 1
    problems: list[str] = []
    notes: list[str] = []
    postgres: ServerStatus = ServerStatus()
    neo4j: ServerStatus = ServerStatus()
    is_empty: bool | None = None  # it has no doctor, or no question
    sync: SyncStatus | None = None
    lists: ListsStatus | None = None
    webhook: WebhookStatus | None = None  # None while no webhook is in use
    graph: GraphStatus | None = None
    release: ReleaseStatus | None = None
    cut_off: list[str] = []  # the publishing that was begun and not finished
    jobs: dict[str, JobStatus] = {}
    scheduled: dict[str, ScheduledStatus] = {}
    set_aside_rows: dict[str, int] = {}  # by table
    erasure_lag_seconds: float = 0  # the age of the oldest erasure that has not reached the graph
    model_damage: str | None = None
    text_encoder: str | None = None  # None while search goes by words alone
    free_disk_bytes: int

    @computed_field
    @property
    def healthy(self) -> bool:
        return not self.problems
