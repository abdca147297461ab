"""Reasons in words."""

from collections.abc import Mapping
from typing import Any

from ..etl.rules import IS_PUBLIC_SQL
from ..gnn.data.rules import NAMING_PAPERS, NAMING_TOPICS, may_name_question

SENTENCES = {
    "similar": "Like “{}”, which you read or asked",
    "answered_similar": "Like “{}”, which you answered",
    "topic": "About {}, a topic that you read",
    "cites_you": "Cites your paper “{}”",
    "wrote": "Shares words with your paper “{}”",
    "about": "Shares words with the interests on your profile",
    "same_paper": "Cites “{}”, as does a question that you read",
    "asker": "From a colleague whose questions you have read",
    "specialty": "Fits your specialty",
    "seen": "You read it and have not answered",
    "followed": "About {}, which you follow",
    "pinned": "Picked by the editors",
    "asked": "A new answer to a question that you asked",
    "saved": "A new answer to a question that you saved",
    "read": "A new answer to a question that you opened",
    "trending": "Drawing readers on the site",
    "new": "Recently asked",
    "fallback": "A general suggestion, for want of history",
    "predicted": "Predicted by the model, for no single reason",
}
EXPERT_SENTENCES = {
    "answered_similar": "Answered a like question, “{}”",
    "topic": "Has answered on {}",
    "cites_you": "Wrote “{}”, which it cites",
    "wrote": "Wrote “{}”",
    "about": "Has it among the interests on their profile",
    "specialty": "Works in a specialty that it fits",
    "editor": "Asked by an editor",
    "referred": "Referred by {}",
    "active": "Active on the site",
    "fallback": SENTENCES["fallback"],
    "predicted": SENTENCES["predicted"],
}
# A ranking by knowledge is not stored, and so can quote the profile.
KNOWLEDGE_SENTENCES = EXPERT_SENTENCES | {
    "about": "Gives as their interests “{}”",
    "specialty": "Works in {}",
}
# For the expert themselves.
REQUEST_SENTENCES = SENTENCES | {
    "topic": "About {}, on which you have answered",
    "active": "You are active on the site",
    "editor": "An editor asks you",
    "referred": "Referred to you by {}",
}
# For an impression, which keeps a reason's code and not its subject.
UNNAMED_SENTENCES = SENTENCES | {
    "similar": "Like a question that you read or asked",
    "answered_similar": "Like a question that you answered",
    "topic": "About a topic that you read",
    "cites_you": "Cites a paper of yours",
    "wrote": "Shares words with a paper of yours",
    "same_paper": "Cites the same paper as a question that you read",
    "followed": "About a topic that you follow",
}
ENDINGS = {
    "answered": "Thank you for your answer",
    "answered_by_other": "A colleague has answered it",
    "dismissed": "You declined it",
    "referred": "You referred it to a colleague",
    "away": "You are away",
    "expired": "It has expired",
    "withdrawn": "It was withdrawn",
    "closed": "It no longer applies",
}
LONGEST_QUOTE = 300

# The columns that `route_reason` needs of a route `r`, beside its reason and `referred_from`.
ROUTE_SUBJECTS = f"""
    (SELECT title FROM mednet.questions WHERE id = r.reason_id) AS named_question,
    (SELECT NOT {IS_PUBLIC_SQL} FROM mednet.questions AS q WHERE q.id = r.reason_id) AS names_hidden,
    (SELECT title FROM mednet.publications WHERE id = r.reason_id) AS named_paper,
    (SELECT name FROM mednet.routes AS own JOIN mednet.doctors ON doctors.id = own.doctor_id
     WHERE own.id = r.referred_from) AS referrer"""


def shortened(quote: str) -> str:
    line = " ".join(quote.split())
    return line if len(line) <= LONGEST_QUOTE else line[: LONGEST_QUOTE - 1] + "…"


def route_reason(templates: Mapping[str, str], route: Any) -> dict[str, Any]:
    """Its `reason`, `reason_id` and `reason_text`. It may name a question that was hidden since."""
    code, id = route.reason, route.reason_id
    if route.names_hidden and may_name_question(code):
        code, id = "predicted", None
    words = sentence(templates, code, id, route.named_question, route.named_paper)
    if route.referred_from:
        words = templates["referred"].format(route.referrer or "another doctor")
    return {"reason": code, "reason_id": id, "reason_text": words}


def sentence(
    templates: Mapping[str, str], code: str | None, id: str | None, question: str | None, paper: str | None
) -> str:
    """`question` and `paper` are the titles that `id` has as either. A code of a user's own model stays."""
    code = code or "predicted"
    subject = (None if code in NAMING_TOPICS else paper if code in NAMING_PAPERS else question) or id
    if code not in templates or ("{}" in templates[code] and not subject):
        return f"{code}: {subject}" if subject else code
    return templates[code].format(subject)
