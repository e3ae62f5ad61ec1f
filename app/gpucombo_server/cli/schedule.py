"""Runs `catalog refresh` on a schedule, in a process of its own. The workers then find the files changed."""

import logging
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from gpucombo_server.services.background import in_background
from gpucombo_server.services.errors import InvalidError
from gpucombo_server.settings import Settings

logger = logging.getLogger(__name__)


@contextmanager
def refreshing(settings: Settings) -> Iterator[None]:
    if not settings.refresh_hours:
        yield
        return
    if not settings.catalog_extra:
        raise InvalidError("GPUCOMBO_REFRESH_HOURS needs GPUCOMBO_CATALOG_EXTRA, the folder that a refresh writes to")
    with in_background("refresh", partial(_run, settings.catalog_extra, settings.refresh_hours)):
        yield


def _run(folder: Path, hours: float, stop: threading.Event) -> None:
    """The first is at once, or a server that is restarted daily would never refresh."""
    while not stop.is_set():
        _refresh(folder, stop)
        stop.wait(hours * 3600)


def _refresh(folder: Path, stop: threading.Event) -> None:
    command = [sys.executable, "-m", "gpucombo_server.cli", "catalog", "refresh", str(folder.resolve())]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        while not stop.is_set():
            try:
                last_line = process.communicate(timeout=1)[0].strip().rpartition("\n")[2]
            except subprocess.TimeoutExpired:
                continue
            if process.returncode:
                logger.warning("The catalog was not refreshed: %s", last_line)
            else:
                logger.info("The catalog was refreshed")
            return
        process.terminate()
