"""The commands that need only a snapshot, for both `mednet` and `python -m mednet.gnn`.

Each imports what it needs when it runs, so that `--help` is quick.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .data.progress import Progress, silent
from .errors import GnnError

if TYPE_CHECKING:
    from pandas import DataFrame

    from ..text.encoder import Encoder
    from .models.base import Context, Model

log = logging.getLogger(__name__)


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


class SplitBy(StrEnum):
    time = "time"
    pair = "pair"


def _positive(value: float | None) -> float | None:
    if value is not None and not 0 < value < float("inf"):
        raise typer.BadParameter("must be a positive number")
    return value


Source = Annotated[Path, typer.Argument(metavar="DIR", help="A snapshot, from `mednet export`.")]
ConfigFile = Annotated[Path | None, typer.Option("--config", help="A TOML file of the model's settings.")]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="One setting; may be repeated.")
]
Device = Annotated[str | None, typer.Option(metavar="auto|cpu|cuda", help="Where to compute.")]
Seed = Annotated[int | None, typer.Option(min=0, help="The same seed repeats a run on a CPU.")]
Horizon = Annotated[float | None, typer.Option(callback=_positive, help="How far ahead to predict.")]
EncoderFolder = Annotated[
    Path | None, typer.Option("--encoder", metavar="DIR", help="The default sentence encoder's files.")
]
Split = Annotated[SplitBy, typer.Option(help="Hold out the last windows, or the study's random pairs.")]
Windows = Annotated[int, typer.Option(min=1, help="How many horizons to hold out.")]


@dataclass(frozen=True)
class Defaults:
    """For options that are not given. `model_config` belongs to `model` alone."""

    model: str = "hybrid"
    model_config: Path | None = None
    text_encoder: str | None = None
    device: str = "auto"
    seed: int = 0
    horizon_days: float = 7
    cache: Path | None = None
    find_encoder: Callable[[], Encoder | None] | None = None


class Commands:
    """`mednet` overrides the last three methods, to bring in its settings, progress bars and tables."""

    def app(self) -> typer.Typer:
        app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)
        for command in (self.train, self.evaluate, self.study, self.score):
            app.command(rich_help_panel="Models")(command)
        return app

    def train(
        self,
        source: Source,
        model: Annotated[str | None, typer.Option(metavar="NAME", help="Or package.module:Class.")] = None,
        out: Annotated[Path | None, typer.Option(show_default="DIR/model", help="Where to save it.")] = None,
        config: ConfigFile = None,
        overrides: Overrides = None,
        horizon_days: Horizon = None,
        seed: Seed = None,
        device: Device = None,
        encoder: EncoderFolder = None,
        format: Format = Format.table,
    ) -> None:
        """Train a model on a snapshot, and save it for `refresh --from`."""
        from .data.storage import read_snapshot
        from .lifecycle.folder import MODEL
        from .lifecycle.storage import save_model
        from .lifecycle.trial import train
        from .study.results import trial_overview
        from .training import cluster

        name, out = model or self.defaults().model, out or source / "model"
        unfitted = self._model(name, config, overrides)
        MODEL.check_replaceable(out)
        with self._context(device, seed, horizon_days, encoder) as context:
            trained = train(name, unfitted, read_snapshot(source), context).trained
            if cluster.rank() == 0:
                save_model(trained, out)
                self.print(trial_overview(trained.evaluation), format)
                log.info("Saved %s in %s; publish it with `mednet refresh --from %s`.", name, out, out)

    def evaluate(
        self,
        source: Source,
        model: Annotated[list[str] | None, typer.Option(metavar="NAME", help="May be repeated.")] = None,
        saved: Annotated[
            list[Path] | None, typer.Option("--from", metavar="MODEL_DIR", help="What `train` saved.")
        ] = None,
        baseline: Annotated[
            list[str] | None, typer.Option(metavar="NAME", show_default="all", help="May be repeated.")
        ] = None,
        out: Annotated[
            Path | None, typer.Option(show_default="DIR/evaluation", help="The report's folder.")
        ] = None,
        config: ConfigFile = None,
        overrides: Overrides = None,
        split: Split = SplitBy.time,
        windows: Windows = 3,
        visits: Annotated[
            int, typer.Option(min=0, help="The most hours in which to judge visits; 0 judges none.")
        ] = 40,
        horizon_days: Horizon = None,
        seed: Seed = None,
        device: Device = None,
        encoder: EncoderFolder = None,
        format: Format = Format.table,
    ) -> None:
        """Judge models beside the baselines on held-out events, and write a report."""
        from .data.storage import read_snapshot
        from .evaluation.visits import visit_splits
        from .lifecycle.registry import create_model
        from .lifecycle.storage import load_model
        from .reports.page import size_of, write_report
        from .study.comparison import BASELINES, COSTLY_BASELINES, compare, describe
        from .study.protocol import Protocol
        from .study.results import overview

        names = model or ([] if saved else [self.defaults().model])
        ours: dict[str, Any] = {name: self._model(name, config, overrides) for name in names}
        ours |= {str(folder): load_model(folder) for folder in saved or []}
        rivals = {name: create_model(name) for name in baseline or BASELINES if name not in ours}
        horizon_only = set(COSTLY_BASELINES) - {*ours, *(baseline or [])}
        with self._context(device, seed, horizon_days, encoder, alone=True) as context:
            snapshot, protocol = read_snapshot(source), Protocol(split.value, windows, context.horizon_days)
            splits, out = protocol.splits(snapshot), _made(out or source / "evaluation")
            hours = visit_splits(splits, visits)
            tables = compare(ours | rivals, splits, hours, context, horizon_only)
        method = size_of(snapshot), protocol.describe(splits, hours)
        judged = [describe(label, each, splits) for label, each in ours.items()]
        page = write_report(
            out, f"Evaluation of {' and '.join(ours)}", [*judged, *method], tables, ours, rivals
        )
        self.print(overview(tables["summary"]), format)
        log.info("%s The report is %s", method[1], page)

    def study(
        self,
        source: Source,
        out: Annotated[
            Path | None, typer.Option(show_default="DIR/study", help="The same folder resumes a study.")
        ] = None,
        seeds: Annotated[int, typer.Option(min=1, help="How often to run each experiment.")] = 3,
        config: ConfigFile = None,
        overrides: Overrides = None,
        split: Split = SplitBy.time,
        windows: Windows = 3,
        horizon_days: Horizon = None,
        seed: Seed = None,
        device: Device = None,
        format: Format = Format.table,
    ) -> None:
        """Run the study's experiments on a snapshot, and write a report."""
        from .lifecycle.registry import read_settings
        from .reports.page import size_of, write_report
        from .study.comparison import BASELINES
        from .study.protocol import Protocol
        from .study.runner import Study
        from .study.variants import HEADLINE

        with self._context(device, seed, horizon_days, alone=True) as context:
            protocol, settings = (
                Protocol(split.value, windows, context.horizon_days),
                read_settings(config, overrides),
            )
            study = Study(source, out or source / "study", protocol, settings, seeds, context)
            tables = study.run()
        method = size_of(study.splits[0].whole), protocol.describe(study.splits), study.describe()
        featured = [each.label for each in HEADLINE]
        page = write_report(study.out, "The study", method, tables, featured, BASELINES)
        self.print(tables["outcomes"].drop(columns="compared"), format)
        log.info("The report is %s", page)

    def score(
        self,
        source: Source,
        saved: Annotated[Path, typer.Option("--from", metavar="MODEL_DIR", help="What `train` saved.")],
        out: Annotated[Path, typer.Option(help="A new folder, for a Parquet file from each process.")],
        device: Device = None,
        encoder: EncoderFolder = None,
    ) -> None:
        """Write every doctor's lists to files, without publishing them."""
        from .data.storage import read_snapshot
        from .lifecycle.storage import load_model
        from .ranking.recommender import Recommender
        from .ranking.sharding import write_shard

        trained = load_model(saved)
        with self._context(device, trained.seed, trained.horizon_days, encoder) as context:
            doctors = write_shard(Recommender(trained, read_snapshot(source), context), out, context)
        log.info("Wrote the lists of %s doctors to %s.", f"{doctors:,}", out)

    def _model(self, name: str, config: Path | None, overrides: list[str] | None) -> Model:
        from .lifecycle.registry import create_model, read_settings

        defaults = self.defaults()
        settings = read_settings(
            config or (defaults.model_config if name == defaults.model else None), overrides
        )
        return create_model(name, settings, defaults.text_encoder)

    @contextmanager
    def _context(
        self,
        device: str | None,
        seed: int | None,
        horizon_days: float | None,
        encoder: Path | None = None,
        alone: bool = False,
    ) -> Iterator[Context]:
        from .devices import choose_device
        from .models.base import Context
        from .training import cluster

        defaults = self.defaults()
        if alone and cluster.is_launched():
            raise GnnError("this command runs in one process; start it without torchrun")
        seed, horizon_days = defaults.seed if seed is None else seed, horizon_days or defaults.horizon_days
        with (
            _encoder_in(encoder, defaults.cache)
            if encoder
            else nullcontext(defaults.find_encoder) as find_encoder,
            cluster.joined(choose_device(device or defaults.device)) as own,
            self.progress() as progress,
        ):
            yield Context(own, seed, horizon_days, progress, defaults.cache, find_encoder)

    def defaults(self) -> Defaults:
        return Defaults()

    def progress(self) -> AbstractContextManager[Progress]:
        return nullcontext(silent)

    def print(self, rows: DataFrame, format: Format) -> None:
        if format == Format.table:
            print(rows.to_string(index=False, float_format="{:.4f}".format, na_rep=""))
        else:
            print(
                rows.to_json(orient="records") if format == Format.json else rows.to_csv(index=False).rstrip()
            )


@contextmanager
def _encoder_in(folder: Path, cache: Path | None) -> Iterator[Callable[[], Encoder]]:
    """A run reads each question several times, so even one without a cache keeps the vectors meanwhile."""
    from ..text.default_encoder import FILES, is_fetched
    from ..text.encoder import default_encoder

    if not is_fetched(folder):
        raise GnnError(f"{folder} does not hold the encoder; copy {' and '.join(FILES)} into it")
    with TemporaryDirectory() as scratch:
        encoder = default_encoder(folder, cache or Path(scratch))
        yield lambda: encoder


def _made(folder: Path) -> Path:
    """A folder that cannot be written should fail before the long work, not after it."""
    folder.mkdir(parents=True, exist_ok=True)
    return folder
