"""Nothing leaves the machine unasked, and a server that is named gets only what its answer needs."""

import json
import sys

import pytest

from tests.client.machine import CUDNN_ERROR

LOG = """Scoring the patients of ward seven for Wanjiru Otieno
step 1 loss 0.93 subject kamau
GPU 0: NVIDIA A100-SXM4-40GB
Driver Version: 460.32.03
torch==1.8.1+cu102
acme-billing==4.1
Traceback (most recent call last):
  File "/home/kim/thesis/net.py", line 7, in forecast_revenue
    total = secret_formula(batch)
RuntimeError: CUDA error: no kernel image is available for execution on the device
"""
PRIVATE = ("patients", "Otieno", "kamau", "acme", "thesis", "forecast", "secret_formula")
# Any use of a socket, in the client or in a process that it starts, leaves a mark.
WATCH = """import os, sys
def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        open(os.environ["HOME"] + "/network-used", "a").write(event)
        raise OSError("no network")
sys.addaudithook(watch)
"""


@pytest.fixture
def alone(k80):
    del k80.env["GPUCOMBO_SERVER"]
    (k80.site / "sitecustomize.py").write_text(WATCH)
    return k80


def test_the_watch_sees_a_named_server(alone, mock):
    alone.gpucombo("lookup", "--gpu", "T4")
    assert (alone.root / "network-used").exists()


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        (["diagnose", "-"], 1, "GPU is too new"),
        (["check"], 0, "OK: "),
        (["check", "--upload"], 0, "No server is named, so the report waits"),
        (["run", "--", sys.executable, "-c", f"raise RuntimeError({CUDNN_ERROR!r})"], 1, "What to do"),
        (["lookup", "--gpu", "T4", "--package", "torch==2.6.0"], 0, "OK: "),
        (["reports"], 2, "no server is named"),
        (["forget"], 2, "no server is named"),
    ],
    ids=["diagnose", "check", "upload", "run", "lookup", "reports", "forget"],
)
def test_with_no_server_named_no_socket_is_used(alone, arguments, status, said):
    finished = alone.gpucombo(*arguments, input=LOG)

    assert finished.returncode == status
    assert said in finished.stdout + finished.stderr
    assert not (alone.root / "network-used").exists()


def test_a_report_that_waited_for_a_server_goes_to_the_one_that_is_named(k80, server):
    assert k80.gpucombo("--upload", GPUCOMBO_SERVER="").returncode == 0
    assert k80.gpucombo("upload", GPUCOMBO_SERVER="").returncode == 2
    assert len(k80.spooled()) == 1

    assert k80.gpucombo("upload").stdout == "Reports uploaded: 1.\n"
    assert (len(k80.stored()), k80.spooled()) == (1, [])


def test_the_full_distribution_sends_facts_and_error_lines(machine, mock):
    machine.gpucombo("diagnose", "-", input=LOG)

    [(_, body, _)] = mock.requests
    assert [word for word in PRIVATE if word in body] == []
    assert json.loads(body)["case"]["driver"] == "460.32.03"
    assert json.loads(body)["error"].endswith("no kernel image is available for execution on the device")


def test_a_server_that_does_not_know_the_case_leaves_the_answer_to_the_client(machine, mock):
    mock.replies = [(404, {}, {"title": "Not Found"})]
    answered = machine.gpucombo("diagnose", "-", input=LOG)
    assert answered.returncode == 1
    assert "The server gave no answer" in answered.stdout


def test_forget_says_how_many_and_where(k80, server):
    k80.gpucombo("--upload")

    assert k80.gpucombo("forget").stdout == f"Reports deleted from {server}: 1.\n"
    assert k80.gpucombo("forget").stdout.startswith(f"Reports deleted from {server}: 0. It holds none under the key")
