"""The client on Windows' own Python and PyTorch, under Wine. `.ci/run` installs them."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

import gpucombo
from gpucombo.bundle import probe_zipapp
from tests.client.machine import CUDNN_ERROR, outcomes
from tests.client.terminal import terminal
from tests.client.test_probes import BODIES

pytestmark = pytest.mark.slow

WINE, WINE_SERVER = "/usr/lib/wine/wine64", "/usr/lib/wine/wineserver"
INSTALLED = Path(os.environ.get("GPUCOMBO_TEST_WINDOWS", "absent"))
PYTHON = (WINE, str(INSTALLED / "python" / "python.exe"))
CLIENT = (*PYTHON, "-m", "gpucombo")
CLIENT_SOURCE = Path(gpucombo.__file__).parents[1]


def on_windows(path):
    return "Z:" + str(path).replace("/", "\\")


@pytest.fixture(scope="module")
def wine(tmp_path_factory):
    """Its variables. Wine's services are started first, since they would hold the first test's pipes open."""
    if not (Path(WINE).exists() and INSTALLED.is_dir()):
        pytest.skip("needs Wine, and GPUCOMBO_TEST_WINDOWS as .ci/run sets it")
    root = tmp_path_factory.mktemp("wine")
    # Wine 8 lacks the call with which OpenMP lays out its threads.
    variables = {"WINEPREFIX": str(root), "WINEDEBUG": "-all", "KMP_AFFINITY": "disabled", "OMP_NUM_THREADS": "1"}
    quietly = {"env": os.environ | variables, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.run([WINE_SERVER, "--persistent"], check=True, **quietly)
    subprocess.run([WINE, "wineboot"], **quietly)
    yield variables
    subprocess.run([WINE_SERVER, "--kill"], **quietly)


@pytest.fixture
def windows(machine, wine):
    """With a virtual environment active, in a folder whose name has a space."""
    machine.environment = machine.root / "my env"
    machine.env |= wine | {
        "PYTHONPATH": f"{on_windows(CLIENT_SOURCE)};{on_windows(machine.site)}",
        "GPUCOMBO_HOME": on_windows(machine.home),
        "VIRTUAL_ENV": on_windows(machine.environment),
        "WINEPATH": on_windows(machine.environment / "Scripts"),
    }
    made = machine.run(*PYTHON, "-m", "venv", "--without-pip", machine.env["VIRTUAL_ENV"])
    assert made.returncode == 0, made.stderr
    machine.torch()
    return machine


def test_a_check_is_uploaded_listed_and_forgotten(windows, server):
    check = windows.run(*CLIENT, "--upload")
    assert (check.returncode, "windows" in check.stdout) == (0, True), check.stderr
    assert "probes passed" in windows.run(*CLIENT, "reports").stdout
    assert "What to do" in windows.run(*CLIENT, "diagnose", "-", input=CUDNN_ERROR).stdout
    assert windows.run(*CLIENT, "forget").returncode == 0


@pytest.mark.parametrize(("fault", "told"), [("access violation", "0xc0000005"), ("hang", "No result")])
def test_the_probes_outlive_a_crash_and_a_hang(windows, fault, told):
    windows.torch({"conv": fault})
    (windows.root / "probe.pyz").write_bytes(probe_zipapp())
    report = json.loads(windows.run(*PYTHON, "probe.pyz", "--timeout", "8").stdout)
    assert told in report["probes"][2]["error"]
    assert outcomes(report)["rnn"] == "pass"


def test_real_pytorch_is_described_and_passes_the_probes_bodies(windows):
    shutil.rmtree(windows.site)
    windows.site.symlink_to(INSTALLED / "torch")

    fingerprint = json.loads(windows.run(*CLIENT, "--format", "json").stdout)["report"]["fingerprint"]
    bodies = windows.run(*PYTHON, "-c", BODIES, on_windows(CLIENT_SOURCE))

    assert (fingerprint["os"], fingerprint["backend"], fingerprint["cuda_available"]) == ("windows", "cpu", False)
    assert max(share for probe in json.loads(bodies.stdout).values() for share in probe["shares"]) < 0.15


@pytest.mark.parametrize("name", ["python", "python.EXE"])
def test_run_starts_the_active_python_and_examines_it(windows, mock, name):
    code = f"import sys; print(sys.prefix); raise RuntimeError({CUDNN_ERROR!r})"
    job = windows.run(*CLIENT, "run", "--", name, "-c", code, VIRTUAL_ENV="")
    assert (job.returncode, job.stdout.strip()) == (1, on_windows(windows.environment))
    assert f"in {on_windows(windows.environment)}\\Scripts\\python.exe".lower() in job.stderr.lower()
    assert CUDNN_ERROR in mock.requests[0][1]


def test_at_a_console_a_job_may_print_any_character(windows):
    with terminal(windows, *CLIENT, "run", "--", "python", "-c", r"print('done\u2713')") as screen:
        assert screen.wait() == 0
    assert "done✓" in screen.screen.decode()


def test_an_access_violation_keeps_its_status(windows):
    crash = "import ctypes; ctypes.windll.kernel32.ExitProcess(ctypes.c_uint(0xC0000005))"
    waiter = "import subprocess, sys; print(hex(subprocess.call([sys.executable, '-m', 'gpucombo', *sys.argv[1:]])))"
    assert windows.run(*PYTHON, "-c", waiter, "run", "--", "python", "-c", crash).stdout == "0xc0000005\n"


def test_a_process_left_behind_neither_holds_it_up_nor_loses_output(windows):
    child = "import os, time\nwhile not os.path.exists('go'): time.sleep(0.05)\nprint('late')"
    job = f"import subprocess, sys; subprocess.Popen([sys.executable, '-c', {child!r}], stdout=1); sys.exit(4)"
    command = [*CLIENT, "run", "--", on_windows(PYTHON[1]), "-c", job]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, env=windows.env, cwd=windows.root, **pipes) as wrapper:
        try:
            assert wrapper.wait(60) == 4
        finally:
            (windows.root / "go").touch()
        assert wrapper.communicate()[0] == b"late\r\n"


def test_a_command_for_another_interpreter_runs_in_cmd(windows, mock):
    mock.replies = [(200, {}, {"recipes": [{"fix": {"check": "import sys; print(sys.prefix)"}}]})]
    in_cmd = (WINE, "cmd", "/c", "command.bat")
    (windows.root / "command.bat").write_text(f"@{on_windows(PYTHON[1])} -m gpucombo --format json\n")
    verify = json.loads(windows.run(*in_cmd, WINEPATH="").stdout)["recipes"][0]["verify"]
    (windows.root / "command.bat").write_text(f"@{verify}\n")
    assert windows.run(*in_cmd, WINEPATH="").stdout.strip() == on_windows(windows.environment), verify
