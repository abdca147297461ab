"""The app that `mednet serve` runs."""

from importlib.metadata import version
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from prometheus_client import generate_latest
from starlette.exceptions import HTTPException

from ..serving.errors import NotFound, Refused, Unavailable
from ..serving.online.service import Service
from .api import accounts, audit, loop, routes
from .api.metrics import ApiMetrics
from .api.middleware import AuthMiddleware, problem
from .api.routes import refusal_of
from .console import ROUTERS
from .console.backend import Backend, RunCommand
from .console.guard import unknown_page
from .console.provider import Provider
from .monitor import monitor_routes
from .server import NO_TELEMETRY

DESCRIPTION = (
    "Puts the right question in front of the right doctor. Make a key with `mednet keys add NAME --role app`."
)


def create_app(service: Service, run_command: RunCommand) -> FastAPI:
    app = FastAPIOffline(
        title="mednet",
        version=version("mednet-graph"),
        description=DESCRIPTION,
        webhooks=loop.webhooks,
        redoc_url=None,
        redirect_slashes=False,
        telemetry=NO_TELEMETRY,
        swagger_ui_parameters={"validatorUrl": None},  # or the page would call its makers
        # Generated clients name a method after its function and its tag, so released ones must stay.
        generate_unique_id_function=lambda route: route.name,
        lifespan=lambda _: service.running(),
        exception_handlers=dict.fromkeys(
            [RequestValidationError, HTTPException, Refused, Unavailable], _as_problem
        ),
    )
    app.state.service, app.state.metrics = service, (metrics := ApiMetrics(service))
    # AuthMiddleware checks the key. This only puts it into the description.
    for router in (routes.router, loop.router, accounts.router, audit.router):
        app.include_router(router, dependencies=[Depends(HTTPBearer(auto_error=False, scheme_name="key"))])
    app.include_router(monitor_routes(service.site.settings, lambda: generate_latest(metrics.registry)))
    app.state.console = Backend(service, run_command)
    app.state.provider = Provider(service.site.settings) if service.site.settings.oidc_issuer else None
    for pages in ROUTERS:
        app.include_router(pages)
    app.add_middleware(AuthMiddleware, service=service)
    app.add_middleware(metrics.timing)

    @app.api_route("/readyz", methods=["GET", "HEAD"], include_in_schema=False)
    async def readyz() -> Response:
        if not await service.is_ready():
            return problem(503, "no model is loaded, and no stored lists can be read")
        return Response("live\n" if service.dispatcher.release else "published\n", media_type="text/plain")

    return app


async def _as_problem(request: Request, error: Any) -> Response:
    """One shape for all, which never repeats the input."""
    if isinstance(error, RequestValidationError):
        error = refusal_of(error.errors()[0])
    if isinstance(error, Refused):
        return problem(404 if isinstance(error, NotFound) else 422, error.args[1], error.args[0])
    if isinstance(error, HTTPException) and error.status_code in (404, 405) and _wants_a_page(request):
        return await unknown_page(request)
    if isinstance(error, HTTPException):
        return problem(error.status_code, error.detail, headers=error.headers)
    return problem(503, str(error))


def _wants_a_page(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "") and not request.url.path.startswith("/v1")
