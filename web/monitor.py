"""/livez and /metrics, which the API has too, and the scheduler's /healthz. They ask for no password."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fastapi import APIRouter, FastAPI, Response
from prometheus_client import CONTENT_TYPE_LATEST

from ..store.monitoring.health import assess
from ..store.monitoring.metrics import render_metrics
from ..store.settings import Settings
from .server import listen, serving, url_of

log = logging.getLogger(__name__)


def monitor_routes(settings: Settings, more_metrics: Callable[[], bytes] = bytes) -> APIRouter:
    router = APIRouter(include_in_schema=False)

    @router.api_route("/livez", methods=["GET", "HEAD"])
    async def livez() -> Response:
        return Response("alive\n", media_type="text/plain")

    @router.api_route("/metrics", methods=["GET", "HEAD"])
    def metrics() -> Response:
        return Response(render_metrics(assess(settings)) + more_metrics(), media_type=CONTENT_TYPE_LATEST)

    return router


@contextmanager
def monitoring(settings: Settings) -> Iterator[str | None]:
    """Gives the address. A taken port is only a warning, since the jobs matter more than their monitor."""
    app, address = FastAPI(openapi_url=None), (settings.monitor_host, settings.monitor_port)
    app.include_router(monitor_routes(settings))

    @app.api_route("/healthz", methods=["GET", "HEAD"])
    def healthz() -> Response:
        status = assess(settings)
        return Response(
            status.model_dump_json(), 200 if status.healthy else 503, media_type="application/json"
        )

    try:
        listener = listen(*address)
    except OSError as error:
        advice = "set MEDNET_MONITOR_HOST or MEDNET_MONITOR_PORT"
        log.warning("Running without /healthz and /metrics: %s:%d: %s; %s.", *address, error.strerror, advice)
        yield None
        return
    url = url_of(listener)
    with listener, serving(app, listener):
        log.info("Serving %s/healthz and /metrics", url)
        yield url
