"""The web application."""

from importlib.metadata import version

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from descant.errors import DescantError
from descant.ui.server.admission import AdmissionControl
from descant.ui.server.errors import ApiError, build_error_response
from descant.ui.server.logs import RequestLogMiddleware
from descant.ui.server.mcp import McpEndpoint
from descant.ui.server.middleware.gradio_allowlist import GradioAllowlistMiddleware
from descant.ui.server.middleware.security import SecurityMiddleware
from descant.ui.server.routes import api, files, user_data
from descant.ui.server.settings import ServerSettings

_API_DESCRIPTION = (
    'Compose, change and export music. A refusal is `{"error": "..."}`, which says what to '
    "send instead. The same tools are offered over MCP at `/mcp`."
)


def create_app(settings: ServerSettings) -> FastAPI:
    """Create the application without the page, which must be mounted last."""
    admission = AdmissionControl(settings)
    mcp = McpEndpoint()
    app = FastAPIOffline(
        title="Descant",
        version=version("descant"),
        description=_API_DESCRIPTION,
        redoc_url=None,
        lifespan=lambda _: mcp.sessions.run(),
        swagger_ui_parameters={"validatorUrl": None, "defaultModelsExpandDepth": -1},
    )
    app.state.admission = admission
    app.state.jobs = {}
    app.state.is_warm = False
    app.add_middleware(GradioAllowlistMiddleware)
    app.add_middleware(SecurityMiddleware, admission)
    app.add_middleware(RequestLogMiddleware)
    for error_type in (DescantError, HTTPException, Exception):
        app.add_exception_handler(error_type, lambda _, error: build_error_response(error))
    app.exception_handler(RequestValidationError)(_reject_invalid_parameter)
    # SecurityMiddleware checks tokens; this only gives the OpenAPI page a field for one.
    token = Depends(HTTPBearer(auto_error=False))
    for router in (api.router, user_data.router, files.router):
        app.include_router(router, dependencies=[token])
    app.add_route("/api/{rest:path}", _reject_unknown_route, ["GET", "POST", "PUT", "DELETE"])
    for path in ("/mcp", "/mcp/"):
        app.add_route(path, mcp)  # type: ignore[arg-type]
    app.get("/health", tags=["server"])(get_health)
    app.head("/health", include_in_schema=False)(get_health)
    return app


async def get_health(request: Request) -> JSONResponse:
    """200 while jobs are accepted, and 503 once the server is stopping. `warm` turns true when the
    networks are loaded."""
    is_stopping = request.app.state.admission.jobs.is_closed
    state = {"status": "stopping" if is_stopping else "ok", "warm": request.app.state.is_warm}
    return JSONResponse(state, 503 if is_stopping else 200)


async def _reject_unknown_route(request: Request) -> JSONResponse:
    return build_error_response(
        ApiError(404, f"There is nothing to {request.method} there; see /docs.")
    )


async def _reject_invalid_parameter(_: Request, error: RequestValidationError) -> JSONResponse:
    problem = error.errors()[0]
    location, name = problem["loc"][0], problem["loc"][-1]
    return build_error_response(
        DescantError(f"In the {location}, {name!r} is wrong: {problem['msg']}.")
    )
