"""`gpucombo run`."""

from __future__ import annotations

import time
from argparse import Namespace

from gpucombo.job.runner import end_as, run_job
from gpucombo.terminal import contained


def run(options: Namespace) -> int:
    started = time.time()
    status, output = run_job(options.job)
    if output:
        with contained():
            _explain(output, options, started)
    return end_as(status)


def _explain(output: list[bytes], options: Namespace, started: float) -> None:
    # Imported late, so that a job that goes well does not wait for them.
    from gpucombo.interpreter import named_python, python_of_job
    from gpucombo.probe.crash import find_crash
    from gpucombo.settings import Settings
    from gpucombo.text import decode

    crash = find_crash("\n".join(map(decode, output)))
    if crash:
        from gpucombo.aftermath import explain_crash
        from gpucombo.cli.offer import offer_a_repair

        python = named_python(options.python) if options.python else python_of_job(options.job, crash.excerpt)
        settings = Settings.resolve(options.server, options.upload, options.label)
        result = explain_crash(crash, settings, python, started, options.framework, options.timeout, options)
        if result:
            offer_a_repair(result, options)
