"""Turns templates into responses, all with the same strict headers."""

import hashlib
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from gpucombo_server.engine.browse.advisories import advisories_for
from gpucombo_server.engine.pipeline import Engine
from gpucombo_server.services.answers import CROWD_AWAY
from gpucombo_server.web import wording
from gpucombo_server.web.markdown import answer_as_markdown
from gpucombo_server.web.preview import shown_lines
from gpucombo_server.web.workarounds import workaround_command

STATIC = Path(__file__).parent / "static"
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    # A link from an earlier release holds the token that deletes a shared paste.
    "Referrer-Policy": "no-referrer",
}


class Renderer:
    def __init__(self, engine: Engine) -> None:
        self.templates = Environment(
            loader=FileSystemLoader(Path(__file__).parent / "templates"),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        assets = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(STATIC.iterdir()))).hexdigest()[:8]
        self.templates.filters |= wording.FILTERS
        self.templates.globals |= wording.GLOBALS | {
            "catalog": engine.catalog,
            "table": engine.table,
            "assets": assets,
            "advisories_for": partial(advisories_for, engine.catalog),
            "zip": zip,
            "CROWD_AWAY": CROWD_AWAY,
            "as_markdown": partial(answer_as_markdown, engine.catalog),
            "shown_lines": shown_lines,
            "workaround_command": partial(workaround_command, engine.catalog),
        }


def render(request: Request, template: str, status: int = 200, /, **context: object) -> HTMLResponse:
    renderer: Renderer = request.app.state.renderer
    page = renderer.templates.get_template(template).render(request=request, **context)
    # What answers a POST holds somebody's paste. Only their own browser may keep it, which Back needs.
    caching = {"Cache-Control": "private, no-cache"} if request.method == "POST" else {}
    return HTMLResponse(page, status, HEADERS | caching)


def render_trouble(
    request: Request, status: int, detail: str, headers: Mapping[str, str], paste: str | None = None
) -> HTMLResponse:
    """`paste` is what the form held, where it was read before the request was refused."""
    context = {"detail": wording.plainly(detail), "wait": headers.get("Retry-After"), "paste": paste}
    page = render(request, "trouble.html", status, status=status, **context)
    page.headers.update(headers)
    return page
