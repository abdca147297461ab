"""A Stack Exchange site as our tables. It records no views: answers, comments and bookmarks are all."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping

from ...schema import tables
from ...text.markup import text_of_html
from .dumps import COMMENTS, POSTS, USERS, VOTES, Dump
from .options import ImportOptions
from .papers import papers_in
from .report import counted
from .sources import Source, in_batches

Rows = Iterator[tuple[int, tuple[str | None, ...]]]

_QUESTION, _ANSWER = "1", "2"  # PostTypeId
_BOOKMARK = "5"  # VoteTypeId
_COMMUNITY_BOT = "-1"
_PLANTED = ("1000000001", "1000000010")  # a made-up question and its answer, in every recent dump
_EVENT = ["doctor_id", "question_id", "kind", "occurred_at"]
_ANSWER_COLUMNS = ["id", "question_id", "doctor_id", "body", "votes", "is_accepted", "created_at"]


class StackExchangeSite:
    """Holds only ids in memory, and reads the files once for each table."""

    def __init__(self, dump: Dump) -> None:
        self._dump = dump
        self._users = set(_user_ids(dump)) - {None, _COMMUNITY_BOT}
        self._asked_at: dict[str | None, str] = {}
        self._parent_of: dict[str | None, str | None] = {}
        self._accepted, self.deleted_answers = set[str | None](), list[str | None]()
        self._counts: Counter[str] = Counter()
        for _, post in dump.rows(POSTS):
            if post.get("Id") in _PLANTED:
                self._counts["planted"] += 1
            elif post.get("PostTypeId") == _QUESTION:
                self._asked_at[post.get("Id")] = post.get("CreationDate", "")
                self._accepted.add(post.get("AcceptedAnswerId"))
                self._counts["ownerless question"] += post.get("OwnerUserId") not in self._users
            elif post.get("PostTypeId") == _ANSWER and "DeletionDate" in post:
                self.deleted_answers.append(post.get("Id"))
            elif post.get("PostTypeId") == _ANSWER:
                self._parent_of[post.get("Id")] = post.get("ParentId")

    def sources(self, options: ImportOptions) -> list[Source]:
        def source(file: str, table: str, columns: list[str], rows: Callable[[], Rows]) -> Source:
            positions = {column: at for at, column in enumerate(columns)}
            return Source(
                file, getattr(tables, table), columns, lambda: in_batches(rows(), positions), options
            )

        has_users = USERS in self._dump.files  # without it, the names that are stored stay
        return [
            source(USERS, "doctors", ["id", "name", "joined_at"], self._doctors)
            if has_users
            else source(POSTS, "doctors", ["id"], self._owners),
            source(
                POSTS, "questions", ["id", "title", "body", "author_id", "status", "created_at"], self._asked
            ),
            source(POSTS, "question_topics", ["question_id", "topic"], self._topics),
            source(POSTS, "publications", ["id"], self._publications),
            source(POSTS, "citations", ["question_id", "publication_id", "cited_at"], self._citations),
            source(POSTS, "activity", _EVENT, self._answer_events),
            source(POSTS, "answers", _ANSWER_COLUMNS, self._answers),
            source(COMMENTS, "activity", _EVENT, self._comments),
            source(VOTES, "activity", _EVENT, self._bookmarks),
        ]

    def notes(self) -> list[str]:
        """What became of the posts. To be asked once the sources have been read."""
        counts = self._counts
        notes = [
            f"The dump has no {file}." for file in (USERS, COMMENTS, VOTES) if file not in self._dump.files
        ]
        found = f"{counted(len(self._asked_at), 'question')} and {counted(len(self._parent_of), 'answer')}"
        notes.append(f"The dump holds {found}.")
        if ownerless := counts["ownerless question"]:
            notes.append(f"Kept {counted(ownerless, 'question')} with no owner, without an author.")
        if ownerless := counts.pop("answer with no owner", 0):
            notes.append(f"Kept {counted(ownerless, 'answer')} with no owner, without an author.")
        if deleted := len(self.deleted_answers):
            notes.append(f"Left out {counted(deleted, 'deleted answer')}.")
        if planted := counts["planted"]:
            notes.append(
                f"Left out {counted(planted, 'made-up post')} that Stack Exchange adds to its dumps."
            )
        for reason in ("with no owner", "on no question of the dump"):
            kinds = [kind for kind in ("answer", "comment", "bookmark") if counts[f"{kind} {reason}"]]
            if amounts := [counted(counts[f"{kind} {reason}"], kind) for kind in kinds]:
                notes.append(f"Left out {', '.join(amounts)} {reason}.")
        return notes

    def _posts(self, *types: str) -> Iterator[tuple[int, Mapping[str, str]]]:
        for line, post in self._dump.rows(POSTS):
            is_kept = post.get("Id") in self._asked_at or post.get("Id") in self._parent_of
            if is_kept and post.get("PostTypeId") in types:
                yield line, post

    def _question_of(self, post_id: str | None) -> str | None:
        question = self._parent_of.get(post_id, post_id)
        return question if question in self._asked_at else None

    def _doctors(self) -> Rows:
        for line, user in self._dump.rows(USERS):
            if user.get("Id") != _COMMUNITY_BOT:
                yield line, (user.get("Id"), user.get("DisplayName"), user.get("CreationDate"))

    def _owners(self) -> Rows:
        return enumerate(((user,) for user in self._users), 1)

    def _asked(self) -> Rows:
        for line, post in self._posts(_QUESTION):
            author = post.get("OwnerUserId") if post.get("OwnerUserId") in self._users else None
            status = (
                "removed" if "DeletionDate" in post else "closed" if "ClosedDate" in post else "published"
            )
            body = text_of_html(post.get("Body", ""))
            yield line, (post.get("Id"), post.get("Title"), body, author, status, post.get("CreationDate"))

    def _topics(self) -> Rows:
        for line, post in self._posts(_QUESTION):  # older dumps write <a><b>, newer ones |a|b|
            yield from ((line, (post.get("Id"), tag)) for tag in re.findall(r"[^<>|]+", post.get("Tags", "")))

    def _citations(self) -> Rows:
        for line, post in self._posts(_QUESTION, _ANSWER):
            if question := self._question_of(post.get("Id")):
                for paper in sorted(papers_in(post.get("Body", ""))):
                    yield line, (question, paper, post.get("CreationDate"))

    def _publications(self) -> Rows:
        return ((line, (paper,)) for line, (_, paper, _) in self._citations())

    def _answers(self) -> Rows:
        for line, post in self._posts(_ANSWER):
            if question := self._question_of(id := post.get("Id")):
                author = post.get("OwnerUserId") if post.get("OwnerUserId") in self._users else None
                body, is_accepted = text_of_html(post.get("Body", "")), str(id in self._accepted)
                yield (
                    line,
                    (id, question, author, body, post.get("Score"), is_accepted, post.get("CreationDate")),
                )

    def _answer_events(self) -> Rows:
        for line, post in self._posts(_ANSWER):
            if pair := self._pair("answer", post.get("OwnerUserId"), post.get("Id")):
                yield line, (*pair, "answer", post.get("CreationDate"))

    def _comments(self) -> Rows:
        for line, comment in self._dump.rows(COMMENTS):
            if "DeletionDate" in comment:
                continue
            if pair := self._pair("comment", comment.get("UserId"), comment.get("PostId")):
                yield line, (*pair, "comment", comment.get("CreationDate"))

    def _bookmarks(self) -> Rows:
        votes = ((line, vote) for line, vote in self._dump.rows(VOTES) if vote.get("VoteTypeId") == _BOOKMARK)
        for line, vote in votes:
            if pair := self._pair("bookmark", vote.get("UserId"), vote.get("PostId")):
                # Votes are dated to midnight, which on the first day is before the question.
                yield line, (*pair, "save", max(vote.get("CreationDate", ""), self._asked_at[pair[1]]))

    def _pair(self, kind: str, user: str | None, post: str | None) -> tuple[str, str] | None:
        if user is None or user not in self._users:
            self._counts[f"{kind} with no owner"] += 1
        elif (question := self._question_of(post)) is None:
            self._counts[f"{kind} on no question of the dump"] += 1
        else:
            return user, question
        return None


def _user_ids(dump: Dump) -> Iterator[str | None]:
    """A dump without its users still names those who took part."""
    if USERS in dump.files:
        return (user.get("Id") for _, user in dump.rows(USERS))
    return (row.get("OwnerUserId", row.get("UserId")) for file in dump.files for _, row in dump.rows(file))
