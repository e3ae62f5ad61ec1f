"""A combination's verdict as an image for a README or a forum post."""

from fastapi import APIRouter, Request, Response
from pydantic import ValidationError

from gpucombo_server.engine.catalog import Catalog
from gpucombo_server.engine.model.combination import Combination
from gpucombo_server.engine.readers.case import public_releases
from gpucombo_server.engine.schemas.fingerprint import Setup
from gpucombo_server.services.errors import InvalidError
from gpucombo_server.state import services_of
from gpucombo_server.web.forms import complaints, lookup_of
from gpucombo_server.web.rendering import render

router = APIRouter()
_MOST_NAMES = 2


@router.get("/badge.svg")
async def draw_badge(request: Request) -> Response:
    """Takes a lookup's parameters. It shows catalog names and version numbers, never the query's own words."""
    try:
        asked = lookup_of(request)
        answer = await services_of(request).answers.ask(asked) if asked else None
    except ValidationError as error:
        raise InvalidError(" ".join(complaints(error))) from None
    if not answer:
        raise InvalidError("A badge needs a combination: give it the parameters of a lookup.")
    label = _label(services_of(request).engine.catalog, answer.fingerprint)
    image = render(request, "badge.svg", label=label, verdict=answer.verdict)
    # A kept copy would disagree with the page that it links to.
    image.headers.update({"Content-Type": "image/svg+xml", "Cache-Control": "no-cache"})
    return image


def _label(catalog: Catalog, setup: Setup) -> str:
    """It names the driver and the packages too: a verdict that one of them decided is not the framework's."""
    gpus = [gpu.model or f"compute {gpu.compute_capability or '?'}" for gpu in setup.gpus]
    build = Combination.each_of(setup, None)[0].label("build") if setup.framework else ""
    packages = [f"{name} {version}".strip() for name, version in public_releases(catalog, setup).items()]
    driver = f"driver {setup.driver}" if setup.driver else ""
    return ", ".join(filter(None, [_some(gpus), driver, build, _some(packages)])) or "gpucombo"


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_NAMES
    return " + ".join([*names[:_MOST_NAMES], f"{more} more"] if more > 0 else names)
