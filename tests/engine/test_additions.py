"""What is added to a paste after its answer."""

import json

import pytest

from gpucombo_server.engine.model.crowd import Crowd
from gpucombo_server.engine.readers.additions import ADDED

NO_KERNEL = "RuntimeError: CUDA error: no kernel image is available for execution on the device"
OUT_OF_MEMORY = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB"
MACHINE = "RTX 5090, driver 580.95.05, Python 3.12"


def pip_list(torch, torchvision, **more):
    rows = {"numpy": "2.1.0", "torch": torch, "torchvision": torchvision, **more}
    return "Package     Version\n----------- -------\n" + "".join(f"{name}  {v}\n" for name, v in rows.items())


OLD, NEW = pip_list("2.6.0+cu124", "0.21.0+cu124"), pip_list("2.7.1+cu128", "0.22.1+cu128")
FIRST = f"{MACHINE}\n{OLD}\n{NO_KERNEL}"


@pytest.fixture
def answer(engine):
    return lambda *parts, between=ADDED: engine.answer(engine.analyse_paste(f"\n{between}\n".join(parts)), Crowd())


@pytest.mark.parametrize("between", [ADDED, "EDIT: now this", "**Update:**", "I ran the command, and got", ""])
def test_the_new_list_and_the_next_crash_are_answered(answer, between):
    given = answer(FIRST, f"{NEW}\n{OUT_OF_MEMORY}", between=between)
    assert [cause.code for cause in given.causes] == ["out_of_memory"]
    assert (given.fingerprint.framework_version, given.fingerprint.driver) == ("2.7.1", "580.95.05")
    assert not given.reinstall
    assert "PyTorch 2.7.1 with CUDA 12.8 in place of PyTorch 2.6.0 with CUDA 12.4" in " ".join(given.warnings)


def test_an_error_goes_with_the_build_that_it_came_from(answer):
    given = answer(FIRST, NEW)
    assert (given.verdict, given.causes) == ("expected_to_work", ())
    assert any("earlier error came before that change" in warning for warning in given.warnings)


def test_a_new_crash_replaces_the_old_though_no_versions_were_given_at_first(answer):
    given = answer(f"{MACHINE}\n{NO_KERNEL}", f"{NEW}\n{OUT_OF_MEMORY}")
    assert [cause.code for cause in given.causes] == ["out_of_memory"]


def test_what_was_missing_joins_the_error(answer):
    given = answer(NO_KERNEL, MACHINE, OLD)
    assert (given.causes[0].code, given.causes[0].confidence) == ("gpu_too_new", "certain")
    assert not any("left out" in warning or "in place of" in warning for warning in given.warnings)


@pytest.mark.parametrize("added", ["Sorry, it is torch 2.5.1+cu124", "With torch 2.5.1+cu124 I get the same error"])
def test_an_error_that_is_said_to_stand_stays(answer, added):
    given = answer(f"{MACHINE}, torch 2.6.0+cu124\n{NO_KERNEL}", added)
    assert (given.fingerprint.framework_version, given.causes[0].signature) == ("2.5.1", "no-kernel-image")


@pytest.mark.parametrize("added", ["Sorry, it is an RTX 4090", "RTX 4090"])
def test_another_gpu_replaces_the_first_and_keeps_the_error(answer, added):
    given = answer(FIRST, added)
    assert [gpu.model for gpu in given.fingerprint.gpus] == ["GeForce RTX 4090"]
    assert given.causes[0].code != "gpu_too_new"
    assert "RTX 4090 in place of the RTX 5090" in " ".join(given.warnings)


@pytest.mark.parametrize("added", ["It works on my RTX 3090 with driver 535", "driver 580", "The card is a 5090"])
def test_an_aside_or_a_shorter_statement_replaces_nothing(answer, added):
    assert answer(FIRST, added).fingerprint == answer(FIRST).fingerprint


def test_a_list_for_comparison_is_no_addition(answer):
    assert answer(FIRST, NEW, between="And the other machine has").fingerprint.framework_version == "2.6.0"


def test_a_package_that_the_new_list_lacks_was_removed(answer):
    before = pip_list("2.7.1+cu128", "0.22.1+cu128", xformers="0.0.29.post3")
    assert answer(f"{MACHINE}\n{before}").verdict == "fails"
    assert answer(f"{MACHINE}\n{before}", NEW).verdict == "expected_to_work"


def test_a_report_is_followed_and_follows_like_any_text(answer):
    def report(version, **more):
        machine = {"gpus": [{"name": "RTX 5090"}], "driver": "580.95.05", "framework": "pytorch", "python": "3.12"}
        return json.dumps({"fingerprint": machine | {"framework_version": version}, **more})

    assert answer(FIRST, report("2.7.1+cu128")).causes == ()
    assert answer(report("2.6.0+cu124", error=NO_KERNEL), f"{NEW}\n{OUT_OF_MEMORY}").causes[0].code == "out_of_memory"
    assert answer(NO_KERNEL, report("2.6.0+cu124")).causes[0].signature == "no-kernel-image"


def test_a_project_file_that_is_given_again_replaces_the_first(answer):
    first, second = (f"# {MACHINE}\ntorch{versions}\ntorchvision\n" for versions in ("<2.7", ">=2.8"))
    assert (answer(first).verdict, answer(first, second).verdict) == ("fails", "expected_to_work")


def test_an_nvidia_smi_that_works_again_ends_its_error(answer):
    table = "| NVIDIA-SMI 550.120  Driver Version: 550.120  CUDA Version: 12.4 |\n"
    table += "|   0  NVIDIA GeForce RTX 3080  Off | 00000000:01:00.0 Off | N/A |"
    assert answer("Failed to initialize NVML: Driver/library version mismatch", table).causes == ()
    assert answer("RuntimeError: CUDA unknown error", table).causes


def test_a_setting_that_was_tried_is_not_advised_again(answer):
    first = "Radeon RX 6700 XT, torch 2.4.1+rocm6.1\nRuntimeError: HIP error: invalid device function"
    again = "I set HSA_OVERRIDE_GFX_VERSION=10.3.0 and still get\nRuntimeError: HIP error: invalid device function"
    assert answer(first).causes[0].steps[0].startswith("Set `HSA_OVERRIDE")
    assert answer(first, again).causes[0].steps[0].startswith("If it fails with that set")
