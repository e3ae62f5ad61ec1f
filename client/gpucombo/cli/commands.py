"""The commands other than `run`. Each returns its exit status."""

from __future__ import annotations

import json
import sys
from argparse import Namespace

from gpucombo.asking import ask, ask_about_text, diagnosis, how_to_get_an_answer
from gpucombo.cli.inputs import read_input
from gpucombo.cli.options import LOOKUP_FIELDS, LOOKUP_LISTS
from gpucombo.cli.requirements import print_requirements
from gpucombo.errors import GpucomboError, NoServerError, RefusedError, ServerAwayError
from gpucombo.follow_up import forget_failures
from gpucombo.interpreter import active_python, named_python
from gpucombo.output import show, show_machines, show_reports
from gpucombo.result import FINE, TOOL_FAILED, Result
from gpucombo.server import Server
from gpucombo.settings import Settings
from gpucombo.spool import Spool
from gpucombo.terminal import tell


def check(options: Namespace) -> int:
    from gpucombo.checking import run_check
    from gpucombo.cli.offer import offer_a_repair

    settings = Settings.resolve(options.server, options.upload, options.label)
    python = named_python(options.python) if options.python else active_python()
    result = run_check(settings, python, options.framework, options.timeout)
    status = _shown(result, options)
    offer_a_repair(result, options)
    return status


def diagnose(options: Namespace) -> int:
    text, report = given = read_input(options.file)
    if options.upload:
        tell("`diagnose` stores nothing, even with --upload. `gpucombo upload FILE` stores a saved report.")
    if options.project:
        from gpucombo.cli.project_folder import ask_within_project

        return _answered(ask_within_project(given, options.project), options, text)
    server = Server(Settings.resolve(options.server, upload=False))
    return _answered(ask(server, diagnosis(report), report) if report else ask_about_text(server, text), options, text)


def lookup(options: Namespace) -> int:
    query = {field: getattr(options, field) for field in (*LOOKUP_LISTS, *LOOKUP_FIELDS) if getattr(options, field)}
    if not query:
        raise GpucomboError('say what to look up, such as: gpucombo lookup --gpu "RTX 3060" --driver 535.54')
    server = Server(Settings.resolve(options.server, upload=False))
    if options.format == "requirements":
        return print_requirements(server, query)
    return _answered(ask(server, lambda source: source.lookup(query)), options)


def plan(options: Namespace) -> int:
    from gpucombo.cli.planning import plan_files

    return plan_files(options)


def fix(options: Namespace) -> int:
    from gpucombo.cli import fixing

    return fixing.fix(options)


def mcp(options: Namespace) -> int:
    from gpucombo.cli.assisting import serve_tools

    return serve_tools(options)


def upload(options: Namespace) -> int:
    """Typing this command is the consent."""
    from gpucombo.checking import submit

    settings = Settings.resolve(options.server, upload=options.upload is not False)
    if options.file is None:
        return _empty_the_spool(settings, options)
    report = read_input(options.file).report
    if not report or "id" not in report:
        raise GpucomboError(f"{options.file} is not a report with an `id`; for a log, use `gpucombo diagnose`")
    result = submit(report, settings)
    if result.trouble and not (result.answer or result.spooled):
        raise result.trouble
    status = _shown(result, options)
    return status if result.uploaded or not settings.upload else TOOL_FAILED


def reports(options: Namespace) -> int:
    settings = Settings.resolve(options.server, upload=False)
    waiting = len(Spool(settings.home).waiting())
    if waiting:
        tell(f"Reports that wait in the spool: {waiting}. `gpucombo upload` sends them.")
    show_reports(list(Server(settings).reports()), options.format, sys.stdout)
    return FINE


def machines(options: Namespace) -> int:
    server = Server(Settings.resolve(options.server, upload=False))
    show_machines(list(server.machines()), options.format, sys.stdout)
    return FINE


def update(options: Namespace) -> int:
    from gpucombo.cli.updating import take_snapshot

    dated = take_snapshot(options.file, Server(Settings.resolve(options.server, upload=False)))
    _say(
        options, f"Answers without a server now rest on this snapshot, with its catalog of {dated}.", catalog_date=dated
    )
    return FINE


def forget(options: Namespace) -> int:
    settings = Settings.resolve(options.server, upload=False)
    report_id = str(options.id) if options.id else None
    # What is forgotten must not be uploaded later, nor be named by a later report.
    from_spool = Spool(settings.home).discard(report_id)
    forget_failures(report_id, settings)
    if from_spool:
        tell(f"Reports deleted from the spool: {from_spool}.")
    try:
        deleted = Server(settings).forget(report_id)
    except (RefusedError, NoServerError):
        # One that was still waiting is on no server. Any other may be, so that must not pass as deleted.
        if not (report_id and from_spool):
            raise
        deleted = 0
    sentence = f"Reports deleted from {settings.server}: {deleted}." if settings.server else "No server was asked."
    if not (deleted or report_id):
        sentence += f" It holds none under the key in {settings.home}. Another server, or another key, may."
    _say(options, sentence, deleted=deleted, server=settings.server, deleted_from_spool=from_spool)
    return FINE


def _empty_the_spool(settings: Settings, options: Namespace) -> int:
    if not settings.upload:
        raise GpucomboError("`upload --no-upload` needs a FILE to answer")
    sent, refused = Spool(settings.home).send(Server(settings), tell, whatever_their_server=True)
    _say(
        options,
        f"Reports uploaded: {sent}." if sent or refused else "No report is waiting.",
        uploaded=sent,
        refused=refused,
    )
    return TOOL_FAILED if refused else FINE


def _answered(result: Result, options: Namespace, log: str = "") -> int:
    if result.trouble and not result.answer:
        if isinstance(result.trouble, ServerAwayError):
            result.trouble.advice = how_to_get_an_answer(options.arguments)
        raise result.trouble
    return _shown(result, options, log)


def _shown(result: Result, options: Namespace, log: str = "") -> int:
    show(result, options.format, sys.stdout, log, options)
    return result.status


def _say(options: Namespace, sentence: str, **fields: object) -> None:
    print(json.dumps(fields) if options.format == "json" else sentence)
