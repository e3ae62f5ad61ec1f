"""Takes the fingerprint and runs the probes. It never loads the driver or a framework itself, so it outlives them."""

import re
import time
from contextlib import closing
from typing import Any, Callable, Dict, List, Optional, Set, Tuple

from .framework import FAILURES, PROBES
from .gpus import is_nearly_full, join_gpus, one_of_each_model
from .machine import gpus_hidden
from .nvidia_smi import read_nvidia_smi
from .options import DEFAULT_TIMEOUT
from .worker_handle import Reply, Worker

Probe = Dict[str, Any]

# Errors that say that the probe could not run, and nothing about the combination. SIGKILL is the kernel out of memory.
_COULD_NOT_RUN = re.compile(
    r"(?i:out.of.memory|resource.?exhausted)|_ALLOC_FAILED|MemoryError|busy or unavailable|ended by SIGKILL"
    r"|not implemented for '|^(?:AttributeError|ModuleNotFoundError)"
)


class InterpreterError(Exception):
    """The chosen Python cannot run the probe at all."""


def observe(
    python: str,
    framework: Optional[str] = None,
    timeout: float = DEFAULT_TIMEOUT,
    progress: Callable[[str], None] = lambda line: None,
    run_probes: bool = True,
) -> Dict[str, Any]:
    """What was seen, not yet scrubbed: `make_report` makes it fit to send."""
    with closing(_Examination(python, timeout, progress)) as examination:
        examination.survey(framework)
        examination.start_framework()
        if run_probes:
            examination.run_probes()
        return examination.observation()


class _Examination:
    def __init__(self, python: str, timeout: float, progress: Callable[[str], None]) -> None:
        self.python, self.timeout, self.progress = python, timeout, progress
        self.fields: Dict[str, Any] = {}
        self.libraries: Dict[str, Dict[str, Any]] = {}
        self.probes: List[Probe] = []
        self.worker: Optional[Worker] = None
        self.cudnn_probes: List[str] = []
        self.obstacle: Optional[Tuple[str, str]] = None  # The outcome of init and the reason, when no probe can run.
        self.remarks: List[str] = []  # Errors and warnings on the way, which go with the first probe.
        self.hung: Set[int] = set()

    def survey(self, framework: Optional[str]) -> None:
        """Everything that can be learnt without importing the framework."""
        machine = self._call("machine", timeout=max(self.timeout, 30))
        if machine.status != "ok":
            raise InterpreterError(
                f"{self.python} cannot run the probe, which needs Python 3.6 or newer: {_text(machine)}"
            )
        packages = self._call("packages", framework).value or {"fields": {}, "installed": []}
        self.installed = packages["installed"]
        driver = self._call("driver", timeout=min(self.timeout, 30)).value or {"gpus": []}
        self.close()  # The framework must find the driver as the user's program would: not yet loaded.

        smi = read_nvidia_smi(min(self.timeout, 20))
        self.listed, self.visible = smi.gpus, driver["gpus"]
        self.remarks.append(smi.error)
        self._learn({**machine.value, **packages["fields"], **smi.fields})
        self._learn({"driver_cuda": driver.get("driver_cuda"), "gpus": join_gpus(self.listed, self.visible, [])})
        self._learn({"gpus_hidden": not self.visible and gpus_hidden(len(self.listed))})

    def start_framework(self) -> None:
        name = self.fields.get("framework")
        if name not in self.installed:
            self.fields.pop("framework", None)
            self.progress(f"Found no {name or 'framework'} in {self.python}")
            self.obstacle = "skipped", f"{name or 'PyTorch, TensorFlow or JAX'} is not installed in this environment"
            return
        others = "".join(f"; for {other}, add --framework {other}" for other in self.installed if other != name)
        self.progress(f"Importing {name} in {self.python}{others}")
        loading = self._load()
        if loading.status != "ok":
            self.obstacle = "skipped", f"{name} could not be imported:\n{_text(loading)}"
            return
        build, finding = self._call("build"), self._call("gpus")
        self.remarks += loading.warnings + build.warnings
        self._learn(build.value or {})
        self._learn({"cuda_available": bool(finding.value)})
        if finding.value:
            self.remarks += finding.warnings
            self._learn({"gpus": join_gpus(self.listed, self.visible, finding.value)})
        else:
            outcome = "skipped" if finding.status in ("ok", "raised") else _outcome(finding)
            self.obstacle = outcome, _lines(loading.log, _text(finding), f"{name} found no GPU that it can use")
        loaded = self._call("loaded") if self.worker else None
        self._learn((loaded and loaded.value) or {})

    def run_probes(self) -> None:
        if self.obstacle:
            self._record({"name": "init", "outcome": self.obstacle[0], "error": self.obstacle[1]})
            self.probes += [{"name": name, "outcome": "skipped", "error": "init did not run"} for name in PROBES[1:]]
            return
        gpus = self.fields["gpus"]
        for gpu in one_of_each_model(gpus):
            self.progress(f"Probing GPU {gpu}: {gpus[gpu].get('name')}")
            for name in PROBES:
                if self._run_probe(name, gpu, cudnn=True) in FAILURES and name in self.cudnn_probes:
                    self._run_probe(name, gpu, cudnn=False)

    def observation(self) -> Dict[str, Any]:
        if self.probes:
            self.probes[0]["error"] = _lines(*self.remarks, self.probes[0].get("error") or "")
        return {"fingerprint": {**self.fields, "libraries": list(self.libraries.values())}, "probes": self.probes}

    def close(self) -> None:
        if self.worker:
            self.worker.close()
            self.worker = None

    def _run_probe(self, name: str, gpu: int, cudnn: bool) -> str:
        started = time.monotonic()
        outcome, error = self._attempt(name, gpu, cudnn)
        if outcome == "fail" and is_nearly_full(self.fields["gpus"][gpu]):
            free = self.fields["gpus"][gpu]["memory_free_mib"]
            outcome, error = "skipped", f"The GPU is out of memory, with {free} MiB free:\n{error}"
        seconds = round(time.monotonic() - started, 3)
        self._record(dict(name=name, outcome=outcome, error=error, gpu=gpu, cudnn_enabled=cudnn, seconds=seconds))  # noqa: C408
        return outcome

    def _attempt(self, name: str, gpu: int, cudnn: bool) -> Tuple[str, Optional[str]]:
        if [probe["outcome"] for probe in self.probes[-2:] if probe["gpu"] == gpu] == ["timeout"] * 2:
            self.hung.add(gpu)
        if gpu in self.hung:
            return "skipped", "Not tried, after two time-outs in a row on this GPU"
        ready = None if self.worker else self._load()
        if not ready or ready.status == "ok":
            ready = self._call("reference", name)
        if ready.status != "ok":
            self.close()
            return "skipped", f"It could not be worked out on the CPU:\n{_text(ready)}"
        reply = self._call("probe", name, gpu, cudnn)
        self.remarks += reply.warnings
        if reply.status != "ok" or reply.value[0] == "wrong_result":
            self.close()  # A CUDA fault sticks to the process.
        return (reply.value[0], reply.value[1]) if reply.status == "ok" else (_outcome(reply), _text(reply))

    def _load(self) -> Reply:
        # A first import from a network file system can take minutes.
        reply = self._call("load", self.fields["framework"], timeout=self.timeout * 2)
        self.cudnn_probes = reply.value or self.cudnn_probes
        if reply.status != "ok":
            self.close()
        return reply

    def _call(self, name: str, *arguments: Any, timeout: Optional[float] = None) -> Reply:
        try:
            self.worker = self.worker or Worker(self.python, self.libraries)
        except OSError as error:
            raise InterpreterError(f"cannot start {self.python}: {error.strerror}") from error
        reply = self.worker.call(name, *arguments, timeout=timeout or self.timeout)
        if reply.status in ("died", "timeout"):
            self.close()
        return reply

    def _learn(self, fields: Dict[str, Any]) -> None:
        self.fields.update({name: value for name, value in fields.items() if value is not None})

    def _record(self, probe: Probe) -> None:
        self.probes.append(probe)
        self.progress(
            f"  {probe['name']}{'' if probe.get('cudnn_enabled', True) else ' without cuDNN'}: {probe['outcome']}"
        )


def _outcome(reply: Reply) -> str:
    if reply.status == "timeout":
        return "timeout"
    return "skipped" if _COULD_NOT_RUN.search(reply.error) else "fail"


def _text(reply: Reply) -> str:
    return _lines(reply.log, *reply.warnings, reply.error)


def _lines(*texts: str) -> str:
    """Each text once, in order."""
    return "\n".join(dict.fromkeys(text for text in texts if text))
