"""The dashboard: server-rendered pages over the same services as the API."""

from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from gpucombo_server.engine.pipeline import Engine
from gpucombo_server.services import Services
from gpucombo_server.web import (
    advisories,
    asking,
    badge,
    builds,
    crowd,
    machines,
    matrix,
    packages,
    pasting,
    planning,
    reference,
    sharing,
)
from gpucombo_server.web.rendering import STATIC, Renderer, render_trouble


def use_engine(app: FastAPI, engine: Engine) -> None:
    app.state.renderer = Renderer(engine)
    app.state.matrix = matrix.cached(engine)


def install(app: FastAPI, services: Services) -> None:
    use_engine(app, services.engine)
    for module in (
        crowd,
        asking,
        planning,
        pasting,
        sharing,
        machines,
        matrix,
        packages,
        builds,
        advisories,
        reference,
        badge,
    ):
        app.include_router(module.router, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=STATIC))
    as_problem: Any = app.exception_handlers[HTTPException]

    async def as_page_or_problem(request: Request, error: Exception) -> Response:
        assert isinstance(error, HTTPException)
        if request.url.path.startswith("/api/") or "text/html" not in request.headers.get("accept", ""):
            problem: Response = await as_problem(request, error)
            return problem
        return render_trouble(request, error.status_code, error.detail, error.headers or {})

    app.add_exception_handler(HTTPException, as_page_or_problem)
