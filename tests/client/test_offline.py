"""The full distribution answers in its own process when the server is away."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.client.machine import CUDNN_ERROR

ROOT = Path(__file__).parents[2]
PASTE = """A100-SXM4-40GB with CUDA capability sm_80 is not compatible with the current PyTorch installation.
RuntimeError: CUDA error: no kernel image is available for execution on the device
torch 1.8.1+cu102, python 3.8, driver 460.32.03
"""
QUESTIONS = [
    ["diagnose", "-"],
    ["lookup", "--gpu", "T4", "--package", "torch==2.6.0", "--package", "xformers==0.0.28", "--require", "torch<2.7"],
]


def essence(answer):
    return {field: answer[field] for field in ("fingerprint", "verdict", "causes", "recipes", "unjudged")}


@pytest.mark.parametrize("question", QUESTIONS, ids=["diagnose", "lookup"])
def test_it_answers_as_a_server_does_and_says_what_it_lacks(machine, running_server, question):
    alone = machine.gpucombo(*question, "--format", "json", input=PASTE)
    served = machine.gpucombo(*question, "--format", "json", "--server", running_server, input=PASTE)

    assert (alone.returncode, essence(json.loads(alone.stdout))) == (
        served.returncode,
        essence(json.loads(served.stdout)),
    )
    assert "catalog alone" in json.loads(alone.stdout)["warnings"][-1]
    assert "catalog alone" not in served.stdout
    assert not machine.home.exists()


def test_lookup_sends_packages_and_requirements(machine, mock):
    machine.gpucombo(*QUESTIONS[1])
    query = httpx.URL(mock.requests[0][0]).params
    assert (query.get_list("package"), query["require"]) == (["torch==2.6.0", "xformers==0.0.28"], "torch<2.7")


def test_bad_input_is_refused_by_name(machine):
    refused = machine.gpucombo("lookup", "--driver", "new")
    assert (refused.returncode, refused.stdout) == (2, "")
    assert refused.stderr.startswith("gpucombo: driver: ")


def test_a_check_keeps_its_keys_and_its_report_waits(k80):
    k80.torch({"conv": CUDNN_ERROR})

    check = k80.gpucombo("--upload", "--format", "json")

    printed, [waiting] = json.loads(check.stdout), k80.spooled()
    assert (check.returncode, bool(printed["causes"])) == (1, True)
    assert "cannot be reached" in printed["error"]
    assert printed["report"] == json.loads(waiting.read_text())["report"]


def test_the_python_api_loads_no_part_of_the_server(k80):
    code = f"""
import gpucombo, sys
print(gpucombo.check(quiet=True).answer["fingerprint"]["driver"])
print(*sorted({{"fastapi", "starlette", "sqlalchemy", "gpucombo_server.engine"}} & set(sys.modules)))
gpucombo.install()
raise RuntimeError({CUDNN_ERROR!r})
"""
    program = k80.run(sys.executable, "-c", code)
    assert program.stdout == "470.182.03\ngpucombo_server.engine\n"
    assert "What to do" in program.stderr


@pytest.mark.slow
def test_uvx_answers_from_a_git_url_about_the_users_own_python(k80, tmp_path):
    """The repository is made of the working tree, so that the test sees changes that are not committed."""
    source = tmp_path / "source"
    for name in ("app", "client", "migrations"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    for step in ("init", "add .", "-c user.name=test -c user.email=test@example.org commit -m source"):
        subprocess.run(["git", "-C", source, *step.split()], check=True, capture_output=True)
    uvx = [Path(sys.executable).with_name("uvx"), "--python", sys.executable, "--from", f"git+{source.as_uri()}"]
    # uv needs its cache, its settings and git.
    outside = {name: value for name, value in os.environ.items() if name not in k80.env or name == "HOME"}
    outside["PATH"] = f"{k80.bin}:{os.environ['PATH']}"
    (k80.bin / "python").symlink_to(sys.executable)

    answered = k80.run(*uvx, "gpucombo", "diagnose", "-", "--format", "json", input=PASTE, **outside)
    if "Failed to fetch" in answered.stderr:
        pytest.skip("needs a package registry")
    job = k80.run(*uvx, "gpucombo", "run", "--", "python", "-c", "import sys; print(sys.executable)", **outside)

    assert json.loads(answered.stdout)["causes"][0]["code"] == "gpu_too_new"
    assert job.stdout == f"{k80.bin / 'python'}\n"
    assert k80.run(*uvx, "gpucombo", **outside).stdout.startswith("OK: ")


def test_a_script_called_app_runs_once_and_gets_its_answer(k80, tmp_path):
    script = tmp_path / "app.py"
    script.write_text(f"import gpucombo\nprint('started')\ngpucombo.install()\nraise RuntimeError({CUDNN_ERROR!r})\n")
    program = k80.run(sys.executable, script)
    assert program.stdout == "started\n"
    assert "What to do" in program.stderr
