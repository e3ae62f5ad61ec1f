"""`client/` installed by itself, on the oldest Python that it supports and on the newest at hand."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from gpucombo.shell import quoted
from tests.client.machine import CUDNN_ERROR, find_python

CLIENT_SOURCE = Path(__file__).parents[2] / "client"


@pytest.fixture(scope="module", params=["3.8", pytest.param("newest", marks=pytest.mark.slow)])
def tool(request, tmp_path_factory):
    """An environment that holds the client and nothing else, as pipx and uv make one."""
    environment = tmp_path_factory.mktemp("tool")
    uv = [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([*uv, "venv", "--python", find_python(request.param), environment], check=True)
    install = subprocess.run(
        [*uv, "pip", "install", "--python", environment, CLIENT_SOURCE], capture_output=True, text=True
    )
    if "Failed to fetch" in install.stderr:
        pytest.skip("needs a package registry, for its dependencies")
    assert install.returncode == 0, install.stderr
    return environment


def test_it_brings_none_of_the_server(tool):
    installed = {path.name for path in tool.glob("lib/*/site-packages/*")}
    assert {"gpucombo", "httpx", "platformdirs"} <= installed
    assert not installed & {"gpucombo_server", "fastapi", "pydantic", "sqlalchemy", "rich"}


@pytest.mark.slow
def test_every_command_works(tool, k80, server):
    gpucombo = tool / "bin" / "gpucombo"
    hooked = f"import gpucombo; gpucombo.install(upload=True); raise RuntimeError({CUDNN_ERROR!r})"

    assert "Probes" in k80.run(gpucombo, "--upload").stdout
    assert "What to do" in k80.run(gpucombo, "run", "--", "sh", "-c", f"echo '{CUDNN_ERROR}'; exit 5").stderr
    assert "What to do" in k80.run(tool / "bin" / "python", "-c", hooked).stderr
    assert "What to do" in k80.run(gpucombo, "diagnose", "-", "--format", "markdown", input=CUDNN_ERROR).stdout
    assert "Install" in k80.run(gpucombo, "lookup", "--gpu", "RTX 3060").stdout
    assert k80.run(gpucombo, "upload").returncode == 0
    assert len(k80.run(gpucombo, "reports").stdout.splitlines()) == 2
    assert k80.run(gpucombo, "forget").returncode == 0
    assert k80.run(tool / "bin" / "python", "-c", "import gpucombo.notebook").returncode == 0


@pytest.mark.parametrize(("faults", "status"), [({}, 0), ({"conv": CUDNN_ERROR}, 1), ({"import": "broken"}, 3)])
def test_without_a_server_the_local_results_are_shown(tool, k80, faults, status):
    k80.torch(faults)

    check = k80.run(tool / "bin" / "gpucombo")

    assert check.returncode == status
    assert all(text in check.stdout for text in ("`uvx --from ", "Tesla K80", "matmul", *faults.values()))
    assert k80.spooled() == []


def test_without_a_server_it_names_the_command_that_answers(tool, machine):
    asked = machine.run(tool / "bin" / "gpucombo", "lookup", "--gpu", "RTX 3060")
    assert asked.returncode == 2
    assert f"`uvx --from {quoted(str(CLIENT_SOURCE.parent))} gpucombo lookup --gpu 'RTX 3060'`" in asked.stderr


def test_it_examines_the_users_python_and_not_its_own(tool, machine):
    def examined(**env):
        check = machine.run(tool / "bin" / "gpucombo", "--format", "json", **env)
        return json.loads(check.stdout)["report"]["fingerprint"]["python"]

    machine.torch()
    (machine.bin / "python").symlink_to(find_python("3.6"))

    assert examined() == f"3.{sys.version_info.minor}"
    assert examined(VIRTUAL_ENV="", PATH=f"{tool / 'bin'}:{machine.bin}") == "3.6"
