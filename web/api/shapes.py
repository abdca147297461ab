"""What goes in and out, with its limits. The OpenAPI description is made from these."""

from datetime import UTC, datetime
from typing import Annotated, Generic, Literal, TypeVar
from urllib.parse import unquote_to_bytes

from fastapi import Path
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from ...schema.tables import MAX_ID_BYTES
from ...serving.online.pages import Source

MOST_BYTES = 1_000_000  # of a body
MOST_EVENTS, MOST_TOPICS, MOST_ITEMS = 1000, 50, 100
LONGEST_LABEL, LONGEST_LINE, LONGEST_TYPED, LONGEST_BODY = 100, 1000, 10_000, 100_000

Item = TypeVar("Item")


def _storable(text: str) -> str:
    if "\0" in text:
        raise ValueError("holds a NUL character, which Postgres cannot store")
    return text


def _indexable(text: str) -> str:
    if len(text.encode()) > MAX_ID_BYTES:
        raise ValueError(f"is over the limit of {MAX_ID_BYTES:,} bytes")
    return _storable(text)


def _in_utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError:
        raise ValueError("is outside the years 1 to 9999") from None


Id = Annotated[str, Field(min_length=1, max_length=MAX_ID_BYTES), AfterValidator(_indexable)]
# Routing sees the path as it was sent, so that %2F does not split it.
PathId = Annotated[
    Id,
    BeforeValidator(lambda segment: unquote_to_bytes(segment.encode("latin-1")).decode()),
    Path(description="Any text, percent-encoded"),
]
Label = Annotated[str, Field(min_length=1, max_length=LONGEST_LABEL), AfterValidator(_storable)]
Line = Annotated[str, Field(max_length=LONGEST_LINE), AfterValidator(_storable)]
Time = Annotated[datetime, AfterValidator(_in_utc), Field(description="UTC, unless it has an offset")]


class Given(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Doctor(Given):
    """A field that is left out keeps its stored value."""

    id: Id | None = Field(None, description="If given, the same as in the path")
    name: Line | None = None
    specialty: Line | None = None
    subspecialty: Line | None = None
    status: Label = Field("active", description="Free text. `deactivated` ends lists and routes")
    routable: bool = True
    joined_at: Time | None = None


class Question(Given):
    """A field that is left out keeps its stored value."""

    id: Id | None = Field(None, description="If given, the same as in the path")
    title: Line | None = None
    body: Annotated[str, Field(max_length=LONGEST_BODY), AfterValidator(_storable)] | None = None
    author_id: Id | None = None
    is_anonymous: bool = False
    status: Literal["published", "closed", "draft", "removed"] = "published"
    created_at: Time | None = Field(None, description="For a new question, by default now")
    topics: Annotated[list[Id], Field(max_length=MOST_TOPICS)] | None = Field(
        None, description="Replaces all"
    )


class Stance(Given):
    stance: Literal["follow", "mute"] = "follow"


class Event(Given):
    doctor_id: Id
    question_id: Id
    kind: Literal["view", "answer", "comment", "save", "dismiss"]
    occurred_at: Time | None = Field(
        None, description="By default now, unless the same event came in the last 10 minutes"
    )
    request_id: Label | None = Field(None, description="Of the page of a feed that led to it")


class Typed(Given):
    text: str = Field(max_length=LONGEST_TYPED, examples=["BP 140/90 treat?"])
    limit: int = Field(10, ge=1, le=MOST_ITEMS)


class Items(BaseModel, Generic[Item]):
    items: list[Item]


class Explained(BaseModel):
    id: str
    score: float | None
    reason: str | None = Field(description="A code from an open set")
    reason_id: str | None = Field(description="The question, paper or topic that the reason names")
    reason_text: str


class FeedItem(Explained):
    title: str | None
    rank: int


class Feed(BaseModel):
    request_id: str
    source: Source = Field(description="Ranked now, from the stored edges, or for a doctor who is not known")
    release: int | None
    as_of: datetime | None = Field(description="How far a ranking at the request knows of the site")
    items: list[FeedItem]
    next_cursor: str | None


class OpenRequest(Explained):
    title: str | None
    routed_at: datetime
    expires_at: datetime


class Expert(Explained):
    name: str | None
    specialty: str | None
    rank: int


class Alike(BaseModel):
    id: str
    title: str | None
    score: float
    rank: int


class Topic(BaseModel):
    topic: str
    stance: Literal["follow", "mute"]


class Stored(BaseModel):
    id: str


class Written(BaseModel):
    written: int = Field(description="The events that were new")


class Problem(BaseModel):
    detail: str
    field: str | None = None
