"""Pages that give an Answer: for a combination and for a GPU."""

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from pydantic import ValidationError

from gpucombo_server.engine.schemas.fingerprint import FRAMEWORK_NAMES, Fingerprint, Gpu
from gpucombo_server.engine.schemas.lookup import Lookup
from gpucombo_server.services.errors import NotFoundError
from gpucombo_server.services.stats.environments import EnvironmentQuery
from gpucombo_server.services.stats.filters import Filters
from gpucombo_server.state import services_of
from gpucombo_server.web.fallback import unless_away
from gpucombo_server.web.forms import complaints, lookup_fields, what_is_valid
from gpucombo_server.web.links import lookup_query
from gpucombo_server.web.rendering import render
from gpucombo_server.web.wording import address

router = APIRouter()


@router.get("/lookup")
async def look_up(request: Request) -> Response:
    services, fields = services_of(request), lookup_fields(request)
    (asked, faults), answer, query = what_is_valid(Lookup, fields), None, None
    try:
        if fields and not faults:
            answer = await services.answers.ask(asked)
            query = lookup_query(services.engine.catalog, asked, answer.unjudged)
    except ValidationError as error:
        faults = complaints(error)
    context = {"fields": fields, "asked": asked, "answer": answer, "canonical": query, "complaints": faults}
    return render(request, "lookup.html", 422 if faults else 200, **context)


@router.get("/gpus/{name}")
async def show_gpu(request: Request, name: str) -> Response:
    services = services_of(request)
    catalog, gpus = services.engine.catalog, (Gpu(name=name[:200]),)
    gpu = catalog.identify(gpus[0])
    if gpu.gfx:
        return RedirectResponse(address("/lookup", gpu=gpu.model) + "#answer", 303)
    if not gpu.model:
        if not gpu.candidates:
            raise NotFoundError("The catalog has no GPU of this name. A lookup also takes a compute capability.")
        return render(request, "gpus.html", 300, models=[m for m in catalog.gpus if m.name in gpu.candidates])
    answers = {name: await services.answers.lookup(Fingerprint(gpus=gpus, framework=name)) for name in FRAMEWORK_NAMES}
    seen = await run_in_threadpool(
        unless_away, lambda: services.listings.combos(Filters(gpu=[gpu.model or ""]), limit=10)
    )
    query = EnvironmentQuery(gpu=[gpu.model or ""], limit=5)
    passed = await run_in_threadpool(lambda: unless_away(lambda: services.environments.page(query))) if seen else None
    return render(request, "gpu.html", gpu=gpu, model=catalog.model_of(gpu), answers=answers, seen=seen, passed=passed)
