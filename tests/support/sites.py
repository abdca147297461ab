"""Sites in Postgres for the pipeline's tests, and models that go wrong in known ways."""

from datetime import UTC, datetime

import torch

from mednet.etl.importers import import_path
from mednet.etl.synthetic import generate
from mednet.gnn.data.relations import VIEWED
from mednet.gnn.models.base import Model, ModelConfig, Scorer
from mednet.schema.queries import query
from support.models import QUICK
from support.rows import insert, sql
from support.tiny import tiny_tables


def load_tiny(site, kind="answer"):
    doctors, questions, events = tiny_tables()
    when = lambda seconds: datetime.fromtimestamp(seconds, UTC)  # noqa: E731
    rows = {
        "doctors": [{"id": d.Index, "specialty": d.specialty} for d in doctors.itertuples()],
        "questions": [
            {"id": q.Index, "title": q.title, "created_at": when(q.created_at)}
            for q in questions.itertuples()
        ],
        "question_topics": [{"question_id": q.Index, "topic": q.topic} for q in questions.itertuples()],
        "activity": [
            {"doctor_id": doctor, "question_id": question, "kind": kind, "occurred_at": when(at)}
            for doctor, question, at in events.itertuples(index=False)
        ],
    }
    for table, records in rows.items():
        insert(site, table, records)


def load_generated(site, folder):
    generate(folder, 0.0005, 0)
    import_path(site.engine, folder)


def newest_event(site):
    return sql(site, "SELECT max(occurred_at) FROM mednet.activity")[0][0]


def feed(site, doctor, task="view", k=20):
    return [dict(row) for row in site.graph.read(query("feed"), doctor=doctor, task=task, k=k)]


def quick_settings(monkeypatch, folder, model="hybrid", settings=None):
    settings = settings or "".join(f"{name} = {value}\n" for name, value in QUICK[model].items())
    (folder / "model.toml").write_text(settings)
    monkeypatch.setenv("MEDNET_MODEL", model)
    monkeypatch.setenv("MEDNET_MODEL_CONFIG", str(folder / "model.toml"))


class MoodConfig(ModelConfig):
    mood: str = "sound"


class Moody(Model, Scorer):
    """Recommends what like readers read, unless its `mood` is one of the ways to fail."""

    Config = MoodConfig

    def fit(self, snapshot, context):
        pass

    def bind(self, snapshot, context):
        bound, views = Moody(self.config), torch.from_numpy(snapshot.matrix(VIEWED).toarray())
        sound = views @ views.T @ views
        noise = torch.rand(views.shape, generator=torch.Generator().manual_seed(0))
        bound.scores = {
            "sound": sound,
            "backwards": noise - sound,
            "nan": sound * torch.nan,
            "alike": torch.arange(views.shape[1]).float().expand_as(views),
            "narrow": noise + 9 * (torch.arange(views.shape[1]) % 12 == 0),
        }[self.config.mood]
        return bound

    def score(self, task, doctors, questions):
        return self.scores[doctors][:, questions]
