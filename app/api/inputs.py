"""What routes take from a request: the services, the caller's key, a report, a query.

The busiest routes call these themselves: FastAPI's own dependencies and parameters cost more than their answers do.
"""

from functools import lru_cache
from itertools import chain
from typing import TypeVar
from urllib.parse import parse_qsl

from fastapi import HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from app.core.report import Report
from app.services import Services
from app.services.callers import owner_of

Model = TypeVar("Model", bound=BaseModel)

SHORTEST_KEY = 32
_MOST_NAMED = 10
_SHORT_QUERY = 500


def services_of(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


def caller(request: Request) -> str:
    """The owner whose key the request bears."""
    scheme, _, key = request.headers.get("authorization", "").partition(" ")
    key = key.strip()
    if scheme.lower() != "bearer" or len(key) < SHORTEST_KEY:
        detail = f"Authorization: should be `Bearer KEY`, with a random KEY of {SHORTEST_KEY} or more characters"
        raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
    owner = owner_of(key)
    services_of(request).key_limit.spend(owner)
    return owner


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def query_of(request: Request) -> list[tuple[str, str]]:
    query: bytes = request.scope["query_string"]
    if len(query) > _SHORT_QUERY:
        return _pairs(query)
    # Whole queries seldom repeat, but their parts nearly always do.
    return list(chain.from_iterable(map(_remembered_pairs, query.split(b"&"))))


def _pairs(query: bytes) -> list[tuple[str, str]]:
    return parse_qsl(query.decode("latin-1"), keep_blank_values=True)


_remembered_pairs = lru_cache(maxsize=1024)(_pairs)


def parse_report(body: bytes, model: type[Model]) -> tuple[Model, str | None]:
    """Also returns a warning that names the fields that were dropped, as those of a newer client are."""
    try:
        data = from_json(body.removeprefix(b"\xef\xbb\xbf"), allow_inf_nan=False, cache_strings="keys")
    except ValueError as error:
        cause = str(error).replace("recursion limit exceeded", "nesting is deeper than the limit of 200")
        raise RequestValidationError([{"loc": (), "msg": f"is not JSON in UTF-8: {cause}"}]) from None
    try:
        return model.model_validate(data, extra="forbid"), None
    except ValidationError as error:
        strangers = [fault["loc"] for fault in error.errors() if fault["type"] == "extra_forbidden"]
    # A report's own fields are no strangers to a route that takes only its observation.
    names = [".".join(map(str, place)) for place in strangers if place[1:] or place[0] not in Report.model_fields]
    return validated(model, data), ignored("fields", names)


def validated(model: type[Model], data: object) -> Model:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise RequestValidationError(error.errors(include_url=False, include_input=False)) from None


def ignored(what: str, names: list[str]) -> str | None:
    if not names:
        return None
    shown = ", ".join(ascii(name[:60]).strip("'") for name in names[:_MOST_NAMED])
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return f"This server does not know these {what}, and dropped them: {shown}{more}."


def json_response(value: BaseModel, status: int = 200) -> Response:
    return Response(value.__pydantic_serializer__.to_json(value), status, media_type="application/json")
