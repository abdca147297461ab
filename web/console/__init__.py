"""The console: pages for editors and analysts, rendered here, which need no script."""

from fastapi import APIRouter

from . import atlas, doctors, edits, models, overview, questions, signing_in

ROUTERS: list[APIRouter] = [
    page.router for page in (signing_in, overview, questions, doctors, models, atlas, edits)
]
