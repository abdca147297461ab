"""`train`, `evaluate`, `study` and `score`, with the site's settings as their defaults."""

from __future__ import annotations

from contextlib import AbstractContextManager
from functools import partial
from typing import TYPE_CHECKING

from ...gnn import commands
from ...gnn.data.progress import Progress
from .output import Format, print_rows, progress_bars, read_settings

if TYPE_CHECKING:
    from pandas import DataFrame


class SiteCommands(commands.Commands):
    def defaults(self) -> commands.Defaults:
        from ...store.encoders import encoder_of

        settings = read_settings()
        return commands.Defaults(
            model=settings.model,
            model_config=settings.model_config_file,
            text_encoder=settings.text_encoder,
            device=settings.device,
            seed=settings.seed,
            horizon_days=settings.horizon_days,
            cache=settings.home / "cache",
            find_encoder=partial(encoder_of, settings),
        )

    def progress(self) -> AbstractContextManager[Progress]:
        return progress_bars()

    def print(self, rows: DataFrame, format: commands.Format) -> None:
        values = rows.astype(object).where(rows.notna(), None)
        print_rows(list(rows.columns), values.itertuples(index=False), Format(format))


app = SiteCommands().app()
