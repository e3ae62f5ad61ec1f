"""The answer to a paste, and the same answer from its link."""

from typing import NamedTuple
from urllib.parse import urlencode

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import ValidationError
from starlette.datastructures import FormData, UploadFile

from gpucombo.output.brief import brief, is_unsolved
from gpucombo.result import Result
from gpucombo_server.engine.analysis import Analysis
from gpucombo_server.engine.readers.additions import ADDED
from gpucombo_server.engine.readers.case import Case, UnknownNameError, is_recalled
from gpucombo_server.engine.readers.report import is_report
from gpucombo_server.engine.schemas.lookup import Lookup
from gpucombo_server.services import Services
from gpucombo_server.services.errors import InvalidError, ServiceError
from gpucombo_server.services.pastes import NotTextError, joined, shortened, text_of
from gpucombo_server.services.reports.sharing import is_worth_sharing, new_token
from gpucombo_server.state import services_of
from gpucombo_server.web.forms import MOST_FILES, form_of
from gpucombo_server.web.links import case_of, case_query, setup_query
from gpucombo_server.web.rendering import render, render_trouble

router = APIRouter()

_FIELDS = {"earlier": "What you gave before", "paste": "The pasted text"}
_LONGEST_KEPT = 200_000
"""Of a longer paste, the page keeps the lines that were read."""


class Source(NamedTuple):
    """The paste box, or one file."""

    name: str
    text: str = ""
    refusal: str | None = None
    """Why it was not read."""


@router.post("/answer")
async def answer_a_paste(request: Request) -> Response:
    services, form = services_of(request), await form_of(request)
    kept = f"\n{ADDED}\n".join(filter(None, (t.strip() for field in _FIELDS if isinstance(t := form.get(field), str))))
    try:
        sources = await _sources(services, form)
        refusals = [f"{source.name} {source.refusal}." for source in sources if source.refusal]
        if not (texts := [source.text for source in sources if source.text]):
            empty = "The box was empty. Paste an error, a log or an environment report, or choose a file."
            raise InvalidError(" ".join(refusals) or empty)
        earlier = texts.pop(0) if sources[0].name == _FIELDS["earlier"] and sources[0].text else ""
        paste = await services.texts.run(sum(map(len, texts)), lambda: joined(services.engine, earlier, texts))
        analysis = await services.answers.read(paste)
        shareable = await services.sharing.preview(paste) if is_worth_sharing(analysis.combinations) else None
        if len(kept := paste) > _LONGEST_KEPT:
            kept = await services.texts.run(len(paste), lambda: shortened(paste))
    except ServiceError as error:
        headers = {"Retry-After": str(error.retry_after)} if error.retry_after else {}
        return render_trouble(request, error.status, error.detail, headers, paste=kept)
    finally:
        await form.close()
    given = {"sources": sources, "refusals": refusals, "kept": kept, "shareable": shareable, "token": new_token()}
    return await _answer_page(request, analysis, kept, **given)


@router.get("/answer")
async def answer_a_link(request: Request) -> Response:
    query = request.query_params
    if not any(name.partition(".")[0] in Case.model_fields for name in query):
        return RedirectResponse("/", 303)
    services = services_of(request)
    try:
        analysis = services.time_limit.run(
            lambda: services.engine.analyse(services.engine.read.case(case_of(query.multi_items())))
        )
    except ValidationError:
        raise InvalidError("This link is damaged. It may have been cut short when it was copied.") from None
    except UnknownNameError as error:
        raise InvalidError(f"This link is damaged, or from a newer server: `{error}` is not known here.") from None
    return await _answer_page(request, analysis, "", sources=[], refusals=[], kept=None, shareable=None)


async def _sources(services: Services, form: FormData) -> list[Source]:
    given: list[tuple[str, str | bytes]] = [
        (name, text) for field, name in _FIELDS.items() if isinstance(text := form.get(field), str) and text.strip()
    ]
    # A browser sends a nameless, empty file when none was chosen.
    files = [file for file in form.getlist("log") if isinstance(file, UploadFile) and (file.filename or file.size)]
    names = [(file.filename or "The file")[:200] for file in files]
    given += [(name, await file.read()) for name, file in zip(names, files[:MOST_FILES], strict=False)]
    read = await services.texts.run(sum(len(raw) for _, raw in given), lambda: [_read(*item) for item in given])
    return read + [Source(name, refusal=f"was left out: {MOST_FILES} files are read") for name in names[MOST_FILES:]]


def _read(name: str, raw: str | bytes) -> Source:
    try:
        text = text_of(raw)
    except NotTextError as error:
        return Source(name, refusal=error.reason)
    return Source(name, text) if text.strip() else Source(name, refusal="is empty")


def _says_as_much(linked: Analysis, pasted: Analysis) -> bool:
    """Without a warning, such as that the paste states two drivers, the linked answer would be surer than it may be."""
    return is_recalled(pasted, linked) and set(pasted.warnings) <= set(linked.warnings)


def _errors_of(services: Services, paste: str) -> str:
    if not is_report(paste):
        return paste
    report = services.engine.read.observation(paste)
    return "\n".join(filter(None, [report.error, *(probe.error for probe in report.probes)]))


async def _answer_page(request: Request, analysis: Analysis, log: str, **context: object) -> Response:
    services = services_of(request)
    catalog, answer = services.engine.catalog, await services.answers.answer(analysis)
    case, lookup = Case.of(catalog, analysis), setup_query(catalog, analysis.setup)
    has_link = (query := case_query(case)) and _says_as_much(
        services.engine.analyse(services.engine.read.case(case)), analysis
    )
    link = f"/answer?{urlencode(query)}" if has_link else None
    # A badge knows only the combination, so it is offered only where it says what the answer says.
    has_badge = bool(link and lookup["gpu"]) and not (answer.causes and answer.verdict != "fails")
    try:
        has_badge = has_badge and (await services.answers.ask(Lookup.model_validate(lookup))).verdict == answer.verdict
    except ValidationError:
        has_badge = False
    result = Result(answer.model_dump(mode="json"))
    if log and is_unsolved(result):
        context["brief"] = await services.texts.run(len(log), lambda: brief(result, _errors_of(services, log)))
    return render(request, "answer.html", answer=answer, link=link, lookup=lookup, has_badge=has_badge, **context)
