"""The routes for a doctor's own data."""

from .common import api_router

router = api_router()
