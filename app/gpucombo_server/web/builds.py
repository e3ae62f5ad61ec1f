"""A page for each release of a framework, and for each version of CUDA."""

from collections.abc import Mapping

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from gpucombo_server.engine.browse import builds
from gpucombo_server.engine.versions import parts
from gpucombo_server.services.errors import NotFoundError
from gpucombo_server.services.stats.filters import Filters
from gpucombo_server.state import services_of
from gpucombo_server.web.fallback import unless_away
from gpucombo_server.web.rendering import render
from gpucombo_server.web.wording import address

router = APIRouter()
_REPORTS_SHOWN = 10


@router.get("/packages/{name}/{version}")
def show_release(request: Request, name: str, version: str) -> Response:
    services = services_of(request)
    catalog, package = services.engine.catalog, services.packages.named(name)
    if not package.framework:
        return RedirectResponse(address(f"/packages/{package.name}", release=version) + "#builds", 303)
    if not (own := builds.release_builds(catalog, package, version) if parts(version) else []):
        raise NotFoundError(f"The catalog has no GPU build of this release of {package.title}.")
    if own[0].version != version:
        return RedirectResponse(f"/packages/{package.name}/{own[0].version}", 303)
    filters = {"framework": package.framework, "framework_version": version}
    return render(
        request,
        "release.html",
        package=package,
        version=version,
        builds=services.time_limit.run(lambda: [builds.facts_of(services.engine, build) for build in own]),
        advisories=builds.advisories_of(catalog, own),
        **_reports(request, filters),
    )


@router.get("/cuda/{version}")
def show_cuda(request: Request, version: str) -> Response:
    services = services_of(request)
    catalog = services.engine.catalog
    if not (cuda := catalog.cudas.get(version)):
        raise NotFoundError("The catalog has no CUDA of this version.")
    users = builds.builds_of_cuda(catalog, cuda)
    return render(
        request,
        "cuda.html",
        cuda=cuda,
        gpus=builds.gpus_of_cuda(catalog, cuda),
        users=users,
        newest=services.time_limit.run(lambda: [builds.facts_of(services.engine, own[0]) for own in users.values()]),
        advisories=builds.advisories_of_cuda(catalog, cuda),
        **_reports(request, {"cuda": version}),
    )


def _reports(request: Request, filters: Mapping[str, str]) -> dict[str, object]:
    listings = services_of(request).listings
    seen = unless_away(lambda: listings.combos(Filters.model_validate(filters), limit=_REPORTS_SHOWN))
    return {"seen": seen, "filters": filters}
