"""What templates need to put values into words and addresses."""

import re
from collections.abc import Callable, Sequence
from datetime import date
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from fastapi import Request
from markupsafe import Markup, escape

from gpucombo.output.facts import FIELDS
from gpucombo.wording import counted, listing
from gpucombo_server.engine.model.combination import PART_NAMES, part_name
from gpucombo_server.engine.render.advisories import known_fault
from gpucombo_server.engine.schemas.answer import Answer, Recipe
from gpucombo_server.engine.schemas.fingerprint import FRAMEWORK_NAMES
from gpucombo_server.engine.schemas.verdicts import Basis, Effect, Verdict
from gpucombo_server.evidence.figures import Combo


class Look(NamedTuple):
    """A verdict is always a sign and a word, never a colour alone."""

    sign: str
    word: str


VERDICTS: dict[Verdict, Look] = {
    "works": Look("\u2713", "Works"),
    "expected_to_work": Look("\u25cb", "Expected to work"),
    "mixed": Look("!", "Mixed"),
    "fails": Look("\u2715", "Fails"),
    "unknown": Look("?", "Unknown"),
}
BASES: dict[Basis, str] = {
    "catalog": "by the catalog",
    "crowd": "by reports from this combination",
    "similar": "by reports from similar machines",
    "report": "by your own results",
}
EFFECTS: dict[Effect, str] = {
    "wrong_results": "wrong results",
    "fails": "fails",
    "may_fail": "may fail",
    "fails_in_part": "some programs fail",
    "slow": "slow or wasteful",
    "install_fails": "hard to install",
    "limitation": "limitation",
}
NAMES = PART_NAMES | {"cpu": "CPU only"}
GROUPS = {
    "gpu": "GPU",
    "architecture": "Architecture",
    "driver_branch": "Driver branch",
    "cuda": "CUDA",
    "cudnn": "cuDNN",
    "build": "Build",
    "os": "System",
}
SORTS = {"failures": "Failures", "last_seen": "Last seen", "passes": "Passes"}
_PLAINLY = {
    "Not Found": "No page has this address.",
    "Method Not Allowed": "This address takes a form, and cannot be opened by itself.",
}
_JOINTS = re.compile(
    r"(?<=[A-Za-z]_)(?=[A-Za-z])|(?<=[a-z]{4})(?=[A-Z][a-z]{2})|(?<=::)|(?<=[a-z]{3}[./])(?=[a-z_]{3})"
)


def with_code(text: str) -> Markup:
    """What stands between backticks becomes code. All of it stays text."""
    pieces = text.split("`")
    return Markup("").join(
        Markup("<code>{}</code>").format(piece) if place % 2 and place < len(pieces) - 1 else escape(piece)
        for place, piece in enumerate(pieces)
    )


def day(when: date | None) -> str:
    return f"{when.day} {when:%b %Y}" if when else ""


def address(path: str, **query: Any) -> str:
    stated = urlencode({name: value for name, value in query.items() if value}, doseq=True)
    return f"{quote(path)}?{stated}" if stated else quote(path)


def this_page_with(request: Request, **changes: object) -> str:
    query = request.query_params
    return address(request.url.path, **{name: query.getlist(name) for name in query} | changes)


def combo_query(combo: Combo) -> dict[str, str | None]:
    """The parameters that look this combination up."""
    backend = combo.cuda if combo.cuda and combo.cuda[0].isalpha() else None
    version = "+".join(filter(None, [combo.framework_version, backend])) if combo.framework_version else None
    return {
        "gpu": combo.gpu,
        "driver": combo.driver,
        "framework": combo.framework,
        "framework_version": version,
        "cuda": None if backend else combo.cuda,
        "cudnn": combo.cudnn,
        "os": combo.os,
    }


def repair_query(combo: Combo, culprits: Sequence[str]) -> dict[str, object]:
    """The lookup that also asks for a fitting build of the packages that failed."""
    return {**combo_query(combo), "require": list(culprits)}


def accelerator(cuda: str) -> str:
    """From a recipe's or a build's `cuda`, which for AMD is rocm6.4."""
    return cuda.replace("rocm", "ROCm ") if cuda.startswith("rocm") else f"CUDA {cuda}"


def recipe_title(recipe: Recipe) -> str:
    name = f"{NAMES.get(recipe.framework, recipe.framework)} {recipe.framework_version}".strip()
    return f"{name} with {accelerator(recipe.cuda)}" if recipe.cuda else name


def has_verdict(answer: Answer) -> bool:
    """Someone who only asks what to install has nothing to be judged yet, and "Unknown" would read as a doubt."""
    setup = answer.fingerprint
    return answer.verdict != "unknown" or bool(setup.framework_version or setup.cuda or setup.packages)


def shows_verdict(answer: Answer) -> bool:
    """Beside an error, that the combination is sound would only read as a contradiction."""
    return answer.verdict in ("fails", "mixed") or (has_verdict(answer) and not answer.causes)


def lacking(answer: Answer) -> str:
    return listing([FIELDS.get(gap.field, gap.field) for gap in answer.missing])


def breakable(text: str) -> Markup:
    """A long name such as CUDNN_STATUS_EXECUTION_FAILED may then break between its words, and nowhere else."""
    return Markup("<wbr>").join(_JOINTS.split(text))


def with_whole_options(command: str) -> Markup:
    """A line must not end between the dashes of an option."""
    pieces = enumerate(re.split(r"(?<= )(--?[a-zA-Z][\w-]*)", command))
    return Markup("").join(Markup("<span>{}</span>").format(piece) if place % 2 else piece for place, piece in pieces)


def plainly(detail: str) -> str:
    """A refusal for a person. The API's words name a field of the request, and count in bytes."""
    if detail in _PLAINLY:
        return _PLAINLY[detail]
    text = re.sub(r" \(\d+ bytes\)", "", re.sub(r"^body: ", "What you sent ", detail))
    text = re.sub(r"^(\w+): ", r"The \1 ", text)
    return text if text.endswith(".") else f"{text}."


FILTERS: dict[str, Callable[..., object]] = {
    "with_code": with_code,
    "with_whole_options": with_whole_options,
    "accelerator": accelerator,
    "breakable": breakable,
    "counted": counted,
    "day": day,
    "known_fault": known_fault,
    "named": lambda value: NAMES.get(value) or (value and part_name(value)),
    "thousands": "{:,}".format,
}
GLOBALS: dict[str, Any] = {
    "VERDICTS": VERDICTS,
    "BASES": BASES,
    "EFFECTS": EFFECTS,
    "GROUPS": GROUPS,
    "SORTS": SORTS,
    "FRAMEWORKS": FRAMEWORK_NAMES,
    "address": address,
    "this_page_with": this_page_with,
    "combo_query": combo_query,
    "repair_query": repair_query,
    "has_verdict": has_verdict,
    "shows_verdict": shows_verdict,
    "lacking": lacking,
    "recipe_title": recipe_title,
}
