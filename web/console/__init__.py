"""The console: pages for editors and analysts, rendered here, which need no script."""

from fastapi import APIRouter

from . import atlas, doctors, edits, models, overview, questions, signing_in, signing_on

ROUTERS: list[APIRouter] = [
    page.router for page in (signing_in, signing_on, overview, questions, doctors, models, atlas, edits)
]
