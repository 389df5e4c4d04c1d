"""The web application: the routes, the page, health and metrics."""

from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST

from egcf.server.guard import Guard, Keys
from egcf.server.live import Files, Live
from egcf.server.routes import router
from egcf.server.schemas import MAX_BODY_BYTES
from egcf.server.service import Service

_PAGE = Path(__file__).with_name("page")


def create_app(files: Files, keys: Keys) -> FastAPI:
    service = Service(Live(files), keys)
    app = FastAPI(
        title="egcf",
        version=version("egcf"),
        lifespan=service.running,
        max_body_size=MAX_BODY_BYTES,
        redirect_slashes=False,
        docs_url=None,  # These two pages load scripts from other sites.
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False},  # It would send out paths, which hold ids.
    )
    app.state.service = service
    app.add_middleware(Guard, keys=keys)

    @app.get("/healthz", tags=["Service"])
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/metrics", tags=["Service"], response_class=Response)
    def metrics() -> Response:
        return Response(service.live.metrics.text(), media_type=CONTENT_TYPE_LATEST)

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(_PAGE / "index.html")

    app.include_router(router)
    app.mount("/page", StaticFiles(directory=_PAGE))
    schema = app.openapi()
    schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for path, operations in schema["paths"].items():
        for operation in operations.values() if keys.full and path.startswith(router.prefix) else ():
            operation["security"] = [{"key": []}]
    return app
