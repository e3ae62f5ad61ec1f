"""Pages that show what the crowd has seen."""

from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import Field

from gpucombo_server.engine.browse.errors import readings
from gpucombo_server.engine.model.combination import Group
from gpucombo_server.engine.pipeline import Engine
from gpucombo_server.engine.schemas.lookup import Lookup
from gpucombo_server.evidence.figures import Combo
from gpucombo_server.services.stats.filters import Filters, group_label
from gpucombo_server.services.stats.listings import Order
from gpucombo_server.state import services_of
from gpucombo_server.web.fallback import unless_away
from gpucombo_server.web.forms import lookup_fields, stated, what_is_valid
from gpucombo_server.web.rendering import render
from gpucombo_server.web.wording import combo_query

router = APIRouter()
ROWS = 25


class Listing(Filters):
    show: Literal["failing", "all"] = "failing"
    group_by: Group | None = None
    sort: Order = "failures"
    cursor: Annotated[str, Field(max_length=1000)] | None = None


@router.get("/")
def home(request: Request) -> Response:
    listings, (asked, faults) = services_of(request).listings, _listing(request)

    def read() -> dict[str, object]:
        page = listings.combos(asked, group_by=asked.group_by, sort=asked.sort, cursor=asked.cursor, limit=ROWS)
        place = listings.place_in_list(asked, group_by=asked.group_by, sort=asked.sort, cursor=asked.cursor, limit=ROWS)
        figures = {"place": place, "totals": listings.totals(), "overview": listings.overview()}
        return {"page": None if faults else page, **figures}

    figures = unless_away(read) or {"page": None, "totals": None, "overview": None}
    groups = {text: group_label(text) for text in asked.group if text}
    filtered = not stated(request).keys().isdisjoint(Filters.model_fields)
    chosen = not stated(request).keys().isdisjoint(Listing.model_fields)
    shown = {"asked": asked, "complaints": faults, "groups": groups, "filtered": filtered, "chosen": chosen}
    return render(request, "home.html", 422 if faults else 200, **shown, **figures)


def _listing(request: Request) -> tuple[Listing, list[str]]:
    """What was asked, without the fields that are wrong, and what is wrong with those."""
    lists = {"package": lookup_fields(request).get("package", []), "group": request.query_params.getlist("group")}
    query = stated(request) | lists
    return what_is_valid(Listing, query | {"failing": query.get("show") != "all"})


@router.get("/combos/{key}")
def show_combination(request: Request, key: str, cursor: str | None = None) -> Response:
    services = services_of(request)
    combo = services.listings.combo(key, cursor)
    if combo.key != key:
        return RedirectResponse(f"/combos/{combo.key}", 302)  # Not for good: a catalog's change can be taken back.
    return render(request, "combo.html", combo=combo, looked_up_alike=_is_looked_up_alike(services.engine, combo))


def _is_looked_up_alike(engine: Engine, combo: Combo) -> bool:
    """A lookup fills gaps, as with a version's default CUDA. It then speaks of another combination than this one."""
    query = {name: [value] if name == "gpu" else value for name, value in combo_query(combo).items() if value}
    return [own.key for own in engine.analyse(engine.read.lookup(Lookup.model_validate(query))).combinations] == [
        combo.key
    ]


@router.get("/errors")
def show_errors(request: Request, cursor: str | None = None) -> Response:
    page = unless_away(lambda: services_of(request).listings.errors(cursor=cursor, limit=ROWS))
    return render(request, "errors.html", page=page)


@router.get("/errors/{signature}")
def show_error(request: Request, signature: str, cursor: str | None = None) -> Response:
    services = services_of(request)
    table, read = services.engine.table, partial(services.listings.error, signature, cursor)
    if not (known := table.signatures.get(signature)):
        return render(request, "error.html", error=read(), known=None, readings=[])
    return render(
        request, "error.html", error=unless_away(read), known=known, readings=readings(services.engine, known)
    )
