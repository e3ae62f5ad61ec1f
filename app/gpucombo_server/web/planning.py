"""The page that holds a project's files against machines."""

import posixpath
from collections.abc import Sequence

from fastapi import APIRouter, Request, Response
from pydantic import ValidationError
from starlette.datastructures import FormData, UploadFile

from gpucombo.text import decode
from gpucombo_server.engine.schemas.plan import Plan, PlanRequest
from gpucombo_server.services import Services
from gpucombo_server.services.errors import InvalidError
from gpucombo_server.services.limits.text_queue import TextQueue
from gpucombo_server.state import services_of
from gpucombo_server.web.forms import MOST_FILES, complaints, form_of
from gpucombo_server.web.rendering import render

router = APIRouter()
File = dict[str, str]
"""Its name and its text."""

_TYPED = ("text", "gpu", "driver", "python", "os", "arch", "extra", "fleet")
_DEEPEST_INCLUDE = 5


@router.get("/plan")
async def ask_for_files(request: Request) -> Response:
    return render(request, "plan.html", plan=None, typed={}, kept={}, complaints=[])


@router.post("/plan")
async def plan(request: Request) -> Response:
    services, form = services_of(request), await form_of(request, most_fields=10 * MOST_FILES)
    try:
        typed = {name: value for name in _TYPED if isinstance(value := form.get(name), str) and value.strip()}
        kept = {field: await _files(form, field, services.texts) for field in ("files", "machines")}
    finally:
        await form.close()
    try:
        answer = await _plan(services, _asked(typed, kept["machines"]), [*kept["files"], *_pasted(typed, "text", "")])
    except (ValidationError, InvalidError) as error:
        faults = complaints(error) if isinstance(error, ValidationError) else [error.detail]
        return render(request, "plan.html", 422, plan=None, typed=typed, kept=kept, complaints=faults)
    return render(request, "plan.html", plan=answer, typed=typed, kept=kept, complaints=[])


def _pasted(typed: dict[str, str], field: str, name: str) -> list[File]:
    return [{"name": name, "text": typed[field]}] if field in typed else []


def _asked(typed: dict[str, str], uploaded: Sequence[File]) -> dict[str, object]:
    machines = [*uploaded, *_pasted(typed, "fleet", "the list of machines")]
    asked: dict[str, object] = {name: typed[name] for name in ("driver", "python", "os", "arch") if name in typed}
    asked |= {
        name: [word.strip() for word in typed.get(name, "").split(",") if word.strip()] for name in ("gpu", "extra")
    }
    fleets = {"machines": next(iter(machines), None), "more_machines": machines[1:]}
    return asked | fleets | {"generations": not (machines or asked["gpu"])}


async def _plan(services: Services, asked: dict[str, object], files: list[File]) -> Plan:
    """A browser sends no folders, so a file is put where another one looks for a file of its name."""
    if not files:
        raise InvalidError("Paste a project file, or choose some.")
    for _ in range(_DEEPEST_INCLUDE):
        answer = await services.answers.plan(PlanRequest.model_validate(asked | {"files": files}))
        if (moved := _where_sought(files, answer.unread)) == files:
            break
        files = moved
    return answer


def _where_sought(files: Sequence[File], unread: Sequence[str]) -> list[File]:
    moved = list(files)
    for path in unread:
        name = posixpath.basename(path)
        # A file that includes one of its own name is not that one.
        fitting = (
            n for n, file in enumerate(files) if posixpath.basename(file["name"]) == name and name not in file["text"]
        )
        if (place := next((n for n in fitting if moved[n] is files[n]), None)) is not None:
            moved[place] = files[place] | {"name": path}
    return moved


async def _files(form: FormData, field: str, texts: TextQueue) -> list[File]:
    """Those of the last answer that are still ticked, and the new ones. A new one replaces an old one of its name."""
    chosen = [file for file in form.getlist(field) if isinstance(file, UploadFile) and file.filename]
    data = [(file.filename or "", await file.read()) for file in chosen]
    new = await texts.run(sum(len(raw) for _, raw in data), lambda: [(name, decode(raw)) for name, raw in data])
    old = [(str(name), str(form.get(f"{field}:{name}", ""))) for name in form.getlist(f"kept_{field}")]
    files: dict[str, str] = {name: text for name, text in old if name not in dict(new)}
    for name, text in dict.fromkeys(new):
        # Its name tells the kind of file, so a second of that name gets a folder.
        names = (name, *(f"{number}/{name}" for number in range(2, len(files) + 3)))
        files[next(each for each in names if each not in files)] = text
    return [{"name": name, "text": text} for name, text in files.items()]
