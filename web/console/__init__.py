"""The console: pages for editors and analysts, rendered here, which need no script."""

from fastapi import APIRouter

from . import atlas, doctors, edits, models, overview, placements, questions, signing_in, signing_on, synonyms

ROUTERS: list[APIRouter] = [
    page.router
    for page in (
        signing_in,
        signing_on,
        overview,
        questions,
        placements,
        doctors,
        synonyms,
        models,
        atlas,
        edits,
    )
]
