"""Machines with several cards, and cards whose memory is faulty, full or unknown."""

import json
import sys

import pytest

from gpucombo.probe.gpus import join_gpus
from gpucombo.result import Result
from gpucombo_server.engine.schemas.report import BASIC_PROBES, Report
from tests.client.machine import CUDNN_ERROR, find_python, outcomes

A100 = ("NVIDIA A100-SXM4-80GB", "8.0")
ECC = "CUDA error: uncorrectable ECC error encountered"


def eight_cards(machine, faults=None, **smi):
    machine.nvidia_smi([A100] * 8, driver="535.54.03", cuda="12.2", **smi)
    machine.torch(faults, [A100] * 8, "2.1.0", "12.1", "sm_80 sm_90")
    return machine


def troubled(report):
    return {(probe["gpu"], probe["name"]): probe["outcome"] for probe in report["probes"] if probe["outcome"] != "pass"}


def test_every_card_is_probed_at_once_after_one_import(machine):
    """Each card's convolution waits for those of all the others, so one after another they would never end."""
    report = Report.model_validate(eight_cards(machine, {"conv": "meet"}).probe(python=find_python("3.6")))

    assert [(probe.gpu, probe.name, probe.outcome) for probe in report.probes] == [
        (gpu, name, "pass") for gpu in range(8) for name in BASIC_PROBES
    ]
    assert machine.imports == 1


@pytest.mark.parametrize(("fault", "outcome"), [(ECC, "fail"), ("SIGSEGV", "fail"), ("wrong", "wrong_result")])
@pytest.mark.slow
def test_one_bad_card_fails_alone(machine, fault, outcome):
    report = eight_cards(machine, {"matmul on cuda:5": fault}).probe()
    assert troubled(report) == {(5, "matmul"): outcome}
    assert len(report["probes"]) == 48


def test_the_bad_card_is_named(machine):
    check = eight_cards(machine, {"init on cuda:5": ECC}).gpucombo("--verbose")
    assert check.returncode == 1
    assert f"GPU 5 ({A100[0]}) failed a probe" in check.stdout
    assert "Probes, GPU 0,1,2,3,4,6,7" in check.stdout


@pytest.mark.parametrize(
    ("health", "said"), [((3, "No"), "uncorrected ECC errors (3)"), ((0, "Yes"), "waits for a reset")]
)
@pytest.mark.slow
def test_faulty_memory_that_no_probe_touches_is_no_ok(machine, health, said):
    eight_cards(machine, health=dict.fromkeys(range(8), (0, "No")) | {5: health})

    check = machine.gpucombo()

    assert check.returncode == 1
    assert [line for line in check.stdout.splitlines() if said in line and "- GPU 5 " in line]
    gpus = machine.probe("--no-probes")["fingerprint"]["gpus"]
    assert [(gpu["ecc_errors"], gpu["remap_pending"]) for gpu in gpus[4:6]] == [(0, False), (health[0], not health[0])]
    assert "GPU-" not in json.dumps(gpus)


def test_a_card_that_another_job_has_filled_is_left_alone(machine):
    report = eight_cards(machine, {"init on cuda:1": "SIGSEGV"}, free=(11000, 90, *[11000] * 6)).probe()
    assert troubled(report) == {(1, name): "skipped" for name in BASIC_PROBES}
    assert Result({"verdict": "expected_to_work"}, report).status == 3


@pytest.mark.parametrize(("fault", "outcome"), [(CUDNN_ERROR, "skipped"), ("no kernel image is available", "fail")])
def test_where_free_memory_is_unknown_only_an_error_that_it_cannot_explain_fails(k80, fault, outcome):
    k80.nvidia_smi(free=("[N/A]",))
    k80.torch({"rnn": fault})

    check = k80.gpucombo("--format", "json")

    assert outcomes(json.loads(check.stdout)["report"])["rnn"] == outcome
    assert check.returncode != 0


def test_a_mig_slice_has_its_cards_health_and_no_free_memory():
    card = {"name": A100[0], "bus": "00000000:01:00.0", "memory_free_mib": 80000, "ecc_errors": 2}
    [joined] = join_gpus([card], [{"name": f"{A100[0]} MIG 1g.10gb", "bus": "0000:01:00.0"}], [])
    assert (joined["name"], joined["ecc_errors"], joined.get("memory_free_mib")) == (A100[0], 2, None)


def test_a_framework_that_starts_every_card_is_shown_only_the_one(machine):
    code = """
import os
from gpucombo.probe.worker import Calls
Calls().use_only(1)
print(os.environ["CUDA_VISIBLE_DEVICES"])
"""
    assert machine.run(sys.executable, "-c", code).stdout == "1\n"
    assert machine.run(sys.executable, "-c", code, CUDA_VISIBLE_DEVICES="4,6").stdout == "6\n"


@pytest.mark.slow
def test_a_fix_is_linked_on_its_own_node_and_labels_tell_the_nodes_apart(k80, server):
    k80.torch({"conv": ECC})
    k80.gpucombo("--upload", "--label", "node 7", SLURMD_NODENAME="node7")
    k80.torch()
    k80.gpucombo("--upload", GPUCOMBO_LABEL="node 8", SLURMD_NODENAME="node8")
    k80.gpucombo("--upload", SLURMD_NODENAME="node7")

    failure, elsewhere, fix = sorted(k80.stored(), key=lambda report: report["observed_at"])

    assert (elsewhere["trigger"], fix["follows"]) == ("manual", failure["id"])
    assert ("label" in fix, elsewhere["label"]) == (False, "node 8")
    assert [line for line in k80.gpucombo("reports").stdout.splitlines() if "node 7" in line and "failed" in line]


def test_a_label_is_sent_only_to_be_stored(k80, mock):
    k80.gpucombo("--no-upload", "--label", "zeus")
    assert "zeus" not in mock.requests[0][1]
