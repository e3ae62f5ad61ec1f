"""Starts the job and waits for it."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from contextlib import suppress
from typing import Sequence

from gpucombo.job.relay import open_relays
from gpucombo.job.signals import SignalForwarder
from gpucombo.terminal import discard_output

WRAPPED = "GPUCOMBO_WRAPPED"
"""Set for the job, so that a `gpucombo.install()` in it does not report the same crash."""


def run_job(command: Sequence[str]) -> tuple[int, str]:
    """Returns the status, which is negative for a signal, and the output of a job that failed by itself."""
    for_stdout, for_stderr = open_relays()
    relays = list(dict.fromkeys((for_stdout, for_stderr)))
    with SignalForwarder(relays) as forwarder:
        try:
            job = subprocess.Popen(
                command,
                stdout=for_stdout.inlet,
                stderr=for_stderr.inlet,
                close_fds=False,
                env={**os.environ, WRAPPED: "1"},
            )
        except OSError as error:
            print(f"gpucombo: cannot run {command[0]}: {error.strerror}", file=sys.stderr)
            return (127 if isinstance(error, FileNotFoundError) else 126), ""  # As a shell does.
        forwarder.forward_to(job)
        for relay in relays:
            relay.start()
        status = job.wait()
    for relay in relays:
        relay.finish()
    if status == 0 or forwarder.asked_to_stop:
        return status, ""
    return status, "\n".join(relay.transcript.text() for relay in relays)


def end_as(status: int) -> int:
    """A job that a signal ended must look so to whoever waits for us: a shell's loop stops only then."""
    try:
        if sys.stderr:
            sys.stderr.flush()
    except OSError:
        discard_output(2)
    if status >= 0:
        return status
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # Ours would overwrite the job's.
        with suppress(OSError):  # SIGKILL has no handler to reset.
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    return 128 - status
