"""What follows a crash, whether `gpucombo run`, the exception hook or a notebook saw it."""

from __future__ import annotations

import sys
from argparse import Namespace

from gpucombo.checking import run_check
from gpucombo.home import first_rank_to_report
from gpucombo.output import show
from gpucombo.probe.crash import Crash
from gpucombo.probe.options import DEFAULT_TIMEOUT
from gpucombo.result import Result
from gpucombo.settings import Settings
from gpucombo.terminal import tell


def explain_crash(
    crash: Crash,
    settings: Settings,
    python: str,
    started: float,
    framework: str | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    options: Namespace | None = None,
) -> Result | None:
    """`started` is when the program began. None when another rank of the same job reports."""
    if not first_rank_to_report(settings.home, started):
        return None
    tell("\ngpucombo knows that error. Checking this machine (Ctrl-C skips it).")
    result = run_check(settings, python, framework, timeout, crash)
    show(result, options.format if options else "text", sys.stderr, options=options)
    return result
