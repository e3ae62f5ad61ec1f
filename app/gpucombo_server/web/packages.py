"""A page for each package: its builds against its framework's and the GPU generations, and its errors."""

from collections.abc import Mapping
from typing import Annotated, Literal

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from pydantic import AfterValidator, Field

from gpucombo_server.engine.browse.package_matrix import base_query
from gpucombo_server.engine.browse.terms import starting_with
from gpucombo_server.engine.catalog import Catalog, Package
from gpucombo_server.engine.schemas.fingerprint import GpuName, Value
from gpucombo_server.engine.schemas.lookup import Lookup
from gpucombo_server.engine.versions import release
from gpucombo_server.services.stats.environments import EnvironmentQuery
from gpucombo_server.state import services_of
from gpucombo_server.web.fallback import unless_away
from gpucombo_server.web.forms import stated, what_is_valid
from gpucombo_server.web.rendering import render

router = APIRouter()
_Release = Annotated[str, AfterValidator(lambda text: release(text.strip().lower()))]


class Choice(Value):
    gpu: list[GpuName] = Field(default_factory=list, max_length=1)
    release: _Release | None = None
    framework_version: _Release | None = None
    os: Literal["linux", "windows"] = "linux"


@router.get("/packages")
def show_packages(request: Request) -> Response:
    packages = services_of(request).packages
    reports = unless_away(lambda: {own.name: own for own in packages.reports(packages.all)})
    return render(request, "packages.html", packages=packages.all, with_wheels=packages.with_wheels, reports=reports)


@router.get("/packages/{name}")
async def show_package(request: Request, name: str) -> Response:
    services = services_of(request)
    if (package := services.packages.named(name)).framework:
        return RedirectResponse(f"/matrix?framework={package.framework}")
    choice, faults = what_is_valid(Choice, stated(request))
    lookup = _lookup(services.engine.catalog, package, choice) if choice.gpu else None
    asked = {"lookup": lookup, "answer": await services.answers.ask(lookup) if lookup else None, "complaints": faults}
    return await run_in_threadpool(services.time_limit.run, lambda: _package_page(request, package, choice, asked))


def _lookup(catalog: Catalog, package: Package, choice: Choice) -> Lookup:
    versions = {package: choice.release}
    if package.extends and choice.framework_version:
        versions[catalog.packages[package.extends]] = choice.framework_version
    wanted = [starting_with(each, version) for each, version in versions.items()]
    return Lookup(gpu=choice.gpu, os=choice.os, require=wanted)


def _package_page(request: Request, package: Package, choice: Choice, context: Mapping[str, object]) -> Response:
    packages = services_of(request).packages
    asked = (package, choice.os, choice.release, choice.framework_version)
    heard = unless_away(lambda: (*packages.reports([package]), packages.grid(*asked, crowd=True)))
    reports, grid = heard or (None, packages.grid(*asked, crowd=False))
    query = EnvironmentQuery(require=[package.name], os=choice.os, limit=5)
    passed = heard and unless_away(lambda: services_of(request).environments.page(query))
    shown = {
        "passed": passed,
        "package": package,
        "releases": packages.releases(package, choice.os),
        "grid": grid,
        "reports": reports,
    }
    status = 422 if context["complaints"] else 200
    return render(request, "package.html", status, choice=choice, base_query=base_query, **shown, **context)
