"""The commands, against the real server."""

import json
import sys

import pytest

from tests.client.machine import CLIENT, CUDNN_ERROR, find_python
from tests.client.terminal import terminal

pytestmark = pytest.mark.usefixtures("server")

A100 = ("A100-SXM4-40GB", "8.0")


@pytest.fixture
def a100(machine):
    """PyTorch 1.8.1 with CUDA 10.2, which has no kernels for it."""
    machine.nvidia_smi([A100], driver="460.32.03", cuda="11.2")
    fault = "CUDA error: no kernel image is available for execution on the device"
    machine.torch({"init": fault}, [A100], "1.8.1", "10.2", "sm_37 sm_50 sm_60 sm_70")
    return machine


def test_a_healthy_machine_is_fine_and_nothing_is_stored(k80):
    check = k80.gpucombo("--python", find_python("3.8"))

    assert check.returncode == 0
    assert check.stdout.startswith("OK: ")
    assert "Install" not in check.stdout
    assert "  conv: pass\n" in check.stderr
    assert not k80.home.exists()
    assert k80.stored() == []


def test_a_wrong_build_gets_verdict_cause_and_command(a100):
    check = a100.gpucombo("check", "--python", find_python("3.8"))

    assert check.returncode == 1
    places = [
        check.stdout.index(text) for text in ("BROKEN: ", "Cause: ", "What to do", "torch==1.8.1+cu111", "--verbose")
    ]
    assert places == sorted(places)


def test_probes_that_could_not_run_do_not_pass_the_gate(k80):
    k80.torch({"import": "something of no known kind"})
    check = k80.gpucombo("--python", find_python("3.8"))
    assert check.returncode == 3
    assert "something of no known kind" in check.stdout


def test_markdown_is_a_whole_bug_report(a100):
    page = a100.gpucombo("--format", "markdown", "--python", find_python("3.8")).stdout
    assert page.startswith("### BROKEN: ")
    assert "| Compiled for | sm_37, sm_50, sm_60, sm_70 |" in page
    assert "```\nRuntimeError: CUDA error: no kernel image" in page


@pytest.mark.slow
def test_a_pass_after_a_failure_is_its_fix(k80):
    k80.torch({"conv": CUDNN_ERROR})
    assert k80.gpucombo("--upload").returncode == 1
    k80.torch(gpus=[("Tesla P100", "6.0")])
    k80.gpucombo("--upload")
    k80.torch()
    k80.gpucombo("--no-upload")
    k80.gpucombo(GPUCOMBO_UPLOAD="1")
    k80.gpucombo("--upload")

    failure, other_gpu, fix, later = sorted(k80.stored(), key=lambda report: report["observed_at"])

    assert (fix["trigger"], fix["follows"]) == ("fix", failure["id"])
    assert other_gpu["trigger"] == later["trigger"] == "manual"


@pytest.mark.parametrize(("reply", "stored"), [("y\n", 1), ("\n", 0), ("\x04", 0)])
@pytest.mark.slow
def test_at_a_terminal_it_shows_the_report_and_asks(k80, reply, stored):
    with terminal(k80, *CLIENT) as screen:
        screen.type("y\n")  # Typed before the question, so it is no answer.
        screen.wait_for("Store it? [y/N]")
        screen.type(reply)
        screen.wait()

    text = screen.screen.decode()
    shown = json.JSONDecoder().raw_decode(text, text.index("{"))[0]
    assert [report["id"] for report in k80.stored()] == [shown["id"]] * stored


@pytest.mark.slow
def test_a_compute_nodes_report_is_uploaded_listed_and_forgotten(k80):
    (k80.root / "job.log").write_text(f"RuntimeError: {CUDNN_ERROR}\n")
    first, second = k80.probe("--log", "job.log"), k80.probe()
    (k80.root / "slurm-7.out").write_text(f"module loaded\n{json.dumps(first, indent=2)}\njob ended\n")

    for _ in range(2):
        assert "Uploaded" in k80.gpucombo("upload", "slurm-7.out").stderr
    k80.gpucombo("upload", "-", input=json.dumps(second))

    assert {report["id"]: report["trigger"] for report in k80.stored()} == {
        first["id"]: "crash",
        second["id"]: "manual",
    }
    assert f"{first['id']}  " in k80.gpucombo("reports").stdout
    assert (k80.home / "key").stat().st_mode & 0o077 == 0
    assert k80.gpucombo("forget", first["id"]).returncode == 0
    assert [report["id"] for report in k80.stored()] == [second["id"]]
    assert k80.gpucombo("forget", first["id"]).returncode == 2
    assert k80.gpucombo("forget").returncode == 0
    assert k80.stored() == []


@pytest.mark.slow
def test_reports_lists_every_page(machine, server):
    code = """
import uuid
from gpucombo.server import Server
from gpucombo.settings import Settings
for _ in range(105):
    Server(Settings.resolve()).upload({"id": str(uuid.uuid4()), "fingerprint": {"driver": "470.57"}})
"""
    machine.run(sys.executable, "-c", code)
    assert len(machine.stored()) == 105


def test_diagnose_reads_a_paste(machine):
    paste = "RuntimeError: CUDA out of memory. Tried to allocate 2.00 MiB (GPU 0; 7.94 GiB total capacity)"
    (machine.root / "log.txt").write_text(paste, encoding="utf-16")

    for source in ("-", "log.txt"):
        answered = machine.gpucombo("--format", "json", "diagnose", source, input=paste)
        assert (answered.returncode, json.loads(answered.stdout)["causes"][0]["code"]) == (1, "out_of_memory")


@pytest.mark.parametrize(
    ("question", "status", "said"),
    [
        (["--gpu", "RTX 3060", "--driver", "535.54.03", "--python", "3.10"], None, "pip install"),
        (
            ["--gpu", "A100", "--driver", "535.54", "--framework-version", "1.8.1+cu102", "--framework", "torch"],
            1,
            "Cause",
        ),
        (
            ["--gpu", "Tesla T4", "--driver", "535.54", "--framework-version", "2.1.0+cu118", "--framework", "torch"],
            0,
            "OK",
        ),
        (["--gpu", "Voodoo 3"], 3, "CANNOT TELL"),
    ],
)
def test_lookup(machine, question, status, said):
    answered = machine.gpucombo("lookup", *question)
    assert status in (answered.returncode, None)
    assert said in answered.stdout


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["lookup", "--driver", "new"], "driver"),
        (["lookup"], "say what to look up"),
        (["diagnose", "absent.log"], "absent.log: No such file"),
        (["diagnose", "-"], "standard input is empty"),
        (["upload", "log.txt"], "is not a report"),
        (["upload", "bad.json"], "fingerprint.cuda"),
        (["forget", "../combos"], "invalid UUID"),
        (["--python", "nowhere"], "--python nowhere"),
        (["--python", "sleep"], "cannot run the probe"),
        (["--server", "example"], "should look like"),
        (["--timeout", "0"], "seconds"),
        (["chekc"], "invalid choice"),
        (["run"], "name the command"),
    ],
)
def test_bad_input_names_the_cause(machine, arguments, said):
    (machine.root / "log.txt").write_text("hello")
    (machine.root / "bad.json").write_text(json.dumps({"id": "0" * 32, "fingerprint": {"cuda": "eleven"}}))

    refused = machine.gpucombo(*arguments)

    assert (refused.returncode, refused.stdout) == (2, "")
    assert said in refused.stderr
    assert "Traceback" not in refused.stderr
