"""What goes in and out, with its limits. The OpenAPI description is made from these."""

from datetime import datetime
from typing import Annotated, Any, Generic, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidatorFunctionWrapHandler, model_validator

from ...serving.mail.notifications import OUTCOMES, Notification
from ...serving.online.pages import Source
from . import fields
from .fields import Flag, Id, Time, one_of

MOST_BYTES = 1_000_000  # of a body
MOST_EVENTS, MOST_PAPERS, MOST_TOPICS, MOST_ITEMS = 1000, 2000, 50, 100
MOST_DIGESTS = MOST_NOTIFICATIONS = MOST_GROUPS = 1000

Item = TypeVar("Item")
QuestionStatus = Literal["published", "closed", "draft", "removed"]
EventKind = Literal["view", "answer", "comment", "save", "dismiss"]
UndoneKind = Literal["view", "save", "dismiss"]
StanceName = Literal["follow", "mute"]


def _defaults_in_words(schema: dict[str, Any]) -> None:
    """A generated client would always send a field that has a `default`, or make its caller give it."""
    for field in schema["properties"].values():
        if (default := field.pop("default", None)) is not None:
            field["description"] = ". ".join(
                filter(None, [field.get("description"), f"By default {default}"])
            )
            field["examples"] = [default]


class Given(BaseModel):
    model_config = ConfigDict(extra="forbid", json_schema_extra=_defaults_in_words)


class Doctor(Given):
    """A field that is left out keeps its stored value."""

    id: Id | None = Field(None, description="If given, the same as in the path")
    name: fields.Title = None
    specialty: fields.Specialty = None
    subspecialty: fields.Specialty = None
    status: fields.DoctorStatus = Field(
        None,
        description="Free text; `active` for a new doctor. `deactivated`, `banned` and the like end lists",
    )
    routable: Flag = Field(None, description="True for a new doctor")
    joined_at: Time = None
    orcid: fields.Orcid = None
    about: fields.About = Field(None, description="Their interests, in their own words")
    is_expert: Flag = Field(None, description="Invited faculty. False for a new doctor")
    away_until: fields.EndTime = Field(
        None, description="Until then they are not asked, and others get their requests"
    )
    max_requests: fields.Count = Field(None, description="Open at once. It replaces the site's cap for them")
    groups: Annotated[list[fields.Group], Field(max_length=MOST_GROUPS)] | None = Field(
        None, description="The closed groups that they belong to. Replaces all"
    )

    @model_validator(mode="wrap")
    @classmethod
    def _without_unset_time(cls, given: Any, validate: ValidatorFunctionWrapHandler) -> Self:
        """Go and .NET send the year 1 for a time that was left unset. Only null clears it."""
        doctor = validate(given)
        for name in ("joined_at", "away_until"):
            if getattr(doctor, name) is None and given.get(name) is not None:
                doctor.model_fields_set.discard(name)
        return doctor


class Question(Given):
    """A field that is left out keeps its stored value."""

    id: Id | None = Field(None, description="If given, the same as in the path")
    title: fields.Title = None
    body: fields.Body = None
    author_id: Id | None = None
    is_anonymous: Flag = Field(None, description="False for a new question")
    status: Annotated[QuestionStatus | None, one_of(QuestionStatus)] = Field(
        None, description="`published` for a new question"
    )
    created_at: Time = Field(None, description="Now for a new question")
    audience: fields.Audience = Field(
        None, description="The group that alone may see it. Null opens it to all"
    )
    topics: Annotated[list[fields.Topic], Field(max_length=MOST_TOPICS)] | None = Field(
        None, description="Replaces all"
    )


class Answer(Given):
    """A field that is left out keeps its stored value."""

    id: Id | None = Field(None, description="If given, the same as in the path")
    question_id: Id | None = Field(None, description="Required for a new answer")
    doctor_id: Id | None = None
    body: fields.Body = None
    votes: fields.Votes = Field(None, description="0 for a new answer")
    is_accepted: Flag = Field(None, description="False for a new answer")
    created_at: Time = Field(None, description="Now for a new answer")


class Publication(Given):
    """A field that is left out keeps its stored value."""

    id: Id = Field(examples=["pmid:29768149"])
    title: fields.Title = None
    published_at: fields.RoughTime = None
    abstract: fields.Body = None
    keywords: fields.Keywords = None
    is_retracted: Flag = Field(None, description="False for a new paper")


Row = Doctor | Question | Answer | Publication


class Stance(Given):
    stance: Annotated[StanceName, one_of(StanceName)] = "follow"


class Event(Given):
    doctor_id: Id
    question_id: Id
    kind: Annotated[EventKind, one_of(EventKind)]
    occurred_at: Time = Field(
        None, description="By default now, unless the same event came in the last 10 minutes"
    )
    request_id: fields.Tag = Field(None, description="Of the page of a feed that led to it")


class Typed(Given):
    text: fields.Typed = Field(examples=["BP 140/90 treat?"])
    limit: int = Field(10, ge=1, le=MOST_ITEMS)
    doctor: Id | None = Field(None, description="Leave out what this doctor may not see")


class ExpertQuery(Given):
    text: fields.Typed = Field(examples=["Tamsulosin for a 7 mm distal ureteric stone?"])
    limit: int = Field(10, ge=1, le=MOST_ITEMS)


class NewRoute(Given):
    doctor_id: Id
    referred_by: Id | None = Field(None, description="A doctor who was asked, and passes the question on")


class DigestSend(Given):
    send_id: Id = Field(
        max_length=fields.LONGEST_LABEL,
        examples=["2026-W07"],
        description="The same for all batches and retries of one mailing",
    )
    doctors: list[Id] = Field(max_length=MOST_DIGESTS)
    limit: int = Field(10, ge=1, le=MOST_ITEMS, description="Of each digest")
    answered: Flag = Field(None, description="Only questions with an answer, or without")
    since: Time = Field(None, description="Only questions that were asked or last answered after this time")


# Only for released replies, whose generated names, such as `ItemsExpert`, must stay. Name a new list.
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


class Route(BaseModel):
    doctor_id: str
    name: str | None
    source: Literal["model", "editor", "colleague"] = Field(description="An app's request counts as `editor`")
    referred_by: str | None
    by_knowledge: bool
    reason: str | None
    reason_text: str
    routed_at: datetime
    expires_at: datetime
    ended_at: datetime | None
    outcome: str | None = Field(description=f"Null while it is open. {OUTCOMES}")


class Routes(BaseModel):
    items: list[Route]


class Notifications(BaseModel):
    items: list[Notification]
    next_cursor: str = Field(description="To send as `after`, also when there are no items")


class Update(BaseModel):
    id: str
    title: str | None
    answered_at: datetime = Field(description="Of the newest answer")
    reason: Literal["asked", "saved", "read"]
    reason_text: str


class Updates(BaseModel):
    items: list[Update]


class Expert(Explained):
    name: str | None
    specialty: str | None
    rank: int


class Alike(BaseModel):
    id: str
    title: str | None
    score: float
    rank: int


class SimilarHit(Alike):
    answered: bool
    is_duplicate: bool = Field(description="Close enough to stop the asker with")


class SimilarHits(BaseModel):
    items: list[SimilarHit]


class SearchHit(Alike):
    answered: bool
    snippet: str = Field(description="Plain text, from the body or an answer")


class SearchPage(BaseModel):
    items: list[SearchHit]
    next_cursor: str | None


class Topic(BaseModel):
    topic: str
    stance: StanceName


class Stored(BaseModel):
    id: str


class Fault(BaseModel):
    detail: str
    field: str | None = None


class Written(BaseModel):
    written: int = Field(description="The events that were new")
    refused: list[Fault] = Field(
        default_factory=list, description="With `partial`, the events that were not stored"
    )


class Problem(Fault):
    refused: list[Fault] = Field(
        default_factory=list, description="Of a batch of events, every one that is at fault"
    )
