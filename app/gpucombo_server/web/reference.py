"""Pages that need no reports: the search, the method, the GPUs and the API."""

from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import PlainTextResponse

from gpucombo_server.engine.browse.search import search
from gpucombo_server.state import services_of
from gpucombo_server.web.rendering import HEADERS, render

router = APIRouter()
LONGEST_SEARCH = 500


@router.get("/search")
async def show_search(request: Request, q: str = "") -> Response:
    services, text = services_of(request), q.strip()
    found = await run_in_threadpool(services.time_limit.run, lambda: search(services.engine, text[:LONGEST_SEARCH]))
    answer = await services.answers.ask(found.lookup) if found.lookup else None
    return render(request, "search.html", text=text, found=found, answer=answer, longest=LONGEST_SEARCH)


@router.get("/method")
async def show_method(request: Request) -> Response:
    return render(request, "method.html", settings=services_of(request).settings)


@router.get("/gpus")
async def show_gpus(request: Request) -> Response:
    return render(request, "gpus.html", models=services_of(request).engine.catalog.gpus)


@router.get("/docs")
def show_api(request: Request) -> Response:
    """Drawn from the OpenAPI document here, since the usual viewers are scripts from another host."""
    return render(request, "api.html", api=request.app.openapi(), shape=_shape)


@router.get("/llms.txt")
async def show_llms_txt(request: Request) -> Response:
    """In the form that llmstxt.org proposes."""
    template = request.app.state.renderer.templates.get_template("llms.txt")
    return PlainTextResponse(template.render(site=str(request.base_url).rstrip("/")), headers=HEADERS)


def _shape(schema: dict[str, Any]) -> list[tuple[str, bool]]:
    """A JSON schema in words. Each comes with whether it names another schema."""
    if "$ref" in schema:
        return [(schema["$ref"].rpartition("/")[2], True)]
    if options := schema.get("anyOf"):
        return [word for option in options for word in [("or", False), *_shape(option)]][1:]
    if values := schema.get("enum") or ([schema["const"]] if "const" in schema else None):
        return [(" | ".join(map(str, values)), False)]
    if schema.get("type") == "array":
        return [("list of", False), *_shape(schema.get("items", {}))]
    return [(schema.get("format") or schema.get("type", "any"), False)]
