"""Counting an experiment from its impressions, and saying what that shows."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sqlalchemy import Connection, text

from ...gnn.data.rules import FEWEST_DOCTORS
from ...store.experiments import Experiment, latest_experiment
from ...store.site import Site
from ...store.summaries import Summary, make_summary, read_summary
from .verdict import Values

TALLY = text(Path(__file__).with_suffix(".sql").read_text())
MOST_LOOKS = 60  # in the plot


def summary_name(experiment: Experiment) -> str:
    return f"experiment {experiment.id}"


def is_final(experiment: Experiment, summary: Summary | None) -> bool:
    return bool(summary and experiment.outcome and summary.content["state"] == experiment.state)


def read_experiment(site: Site, experiment: Experiment) -> dict[str, Any]:
    """Counted now, unless it has been since it ended."""
    with site.engine.begin() as connection:
        stored = read_summary(connection, name := summary_name(experiment))
        if stored and is_final(experiment, stored):
            return stored.content
        return make_summary(connection, name, partial(tally, experiment))


def settle_experiment(site: Site) -> None:
    """Keep the verdict of one that has ended, before its impressions are pruned."""
    if (latest := latest_experiment(site)) and latest.outcome:
        read_experiment(site, latest)


def tally(experiment: Experiment, connection: Connection) -> dict[str, Any]:
    """What `experiment status --json` prints."""
    exposed = connection.execute(TALLY, asdict(experiment)).all()
    over = [row for row in exposed if row.is_over]
    opened, live, challenger = np.array([row[2:] for row in over], int).reshape(-1, 3).T
    if experiment.is_interleaved:
        values = Values.of_teams(live, challenger)
        groups = {"live": values.values < 0, "challenger": values.values > 0}
    else:
        is_challenged = experiment.assignment.reaches(row.doctor_id for row in over)
        values = Values.of_arms(opened, is_challenged, experiment.share)
        groups = {"live": ~is_challenged, "challenger": is_challenged}
    steps = range(len(over), 0, -max(len(over) // MOST_LOOKS, FEWEST_DOCTORS))
    looks = [look._asdict() for doctors in reversed(steps) if (look := values.look(doctors))]
    finding = values.finding(len(over))
    figures = {
        "verdict": finding,
        "doctors": len(over),
        "waiting_doctors": len(exposed) - len(over),
        "more_doctors": values.more_needed() if finding == "undecided" else 0,
        **{f"{name}_doctors": int(members.sum()) for name, members in groups.items()},
        **{name: looks[-1][name] if looks else None for name in ("lead", "low", "high")},
    }
    return _described(experiment) | figures | {"sentence": _sentence(experiment, figures), "looks": looks}


def _described(experiment: Experiment) -> dict[str, Any]:
    facts = ("id", "state", "model", "live_model", "share", "is_interleaved", "is_simulated")
    times = {"started_at": experiment.started_at, "ended_at": experiment.ended_at}
    return {
        "version": 1,
        **{name: getattr(experiment, name) for name in facts},
        "hours": experiment.period.total_seconds() / 3600,
        **{name: time and time.isoformat() for name, time in times.items()},
    }


def _sentence(experiment: Experiment, figures: dict[str, Any]) -> str:
    label = "With simulated visitors, " if experiment.is_simulated else ""
    said = _finding(experiment, figures)
    return label + (said if label else said[0].upper() + said[1:])


def _finding(experiment: Experiment, figures: dict[str, Any]) -> str:
    doctors, more, lead = figures["doctors"], figures["more_doctors"], figures["lead"]
    if figures["verdict"] == "unbalanced":
        return (
            f"no verdict, since the arms are unbalanced: {figures['challenger_doctors'] / doctors:.1%} of "
            f"{doctors:,} doctors are the challenger's, and {experiment.share:.1%} should be. "
            "Check that both arms' impressions are logged."
        )
    if lead is None:
        if experiment.outcome:
            return "no verdict: it ended with too few doctors."
        return f"no verdict yet: it needs at least {more:,} more doctors who have had their whole period."
    names = f"the challenger ({experiment.model})", f"the live model ({experiment.live_model})"
    ahead, behind = names if lead > 0 else reversed(names)
    low, high = (figures["low"], figures["high"]) if lead > 0 else (-figures["high"], -figures["low"])
    if experiment.is_interleaved:
        size = f"{100 * abs(lead):.1f} votes in 100 doctors (between {100 * low:.1f} and {100 * high:.1f})"
    else:
        size = f"{abs(lead):.2f} opened questions a doctor (between {low:.2f} and {high:.2f})"
    if figures["verdict"] != "undecided":
        return f"{ahead} beats {behind}, by {size}, over {doctors:,} doctors."
    standing = f"{ahead} leads by {size}" if lead else "the models are level"
    if more is None:
        outlook = "No number of doctors would settle so small a lead"
    else:
        outlook = f"If that holds, it needs about {float(f'{more:.2g}'):,.0f} more doctors"
    return (
        f"no verdict{'' if experiment.outcome else ' yet'}: {standing}, over {doctors:,} doctors. {outlook}."
    )
