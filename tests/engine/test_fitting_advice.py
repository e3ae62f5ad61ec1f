"""Advice fits the hardware and the program that the paste shows."""

import pytest

NO_CUDA = "AssertionError: Torch not compiled with CUDA enabled"


def test_an_xpu_build_is_replaced_only_beside_an_nvidia_card(diagnose):
    intel = diagnose(f"Intel Arc A770, torch 2.6.0+xpu\n{NO_CUDA}")
    assert (intel.causes[0].code, intel.recipes) == ("user_code", ())
    assert diagnose(f"RTX 3060, torch 2.6.0+xpu\n{NO_CUDA}").causes[0].code == "cpu_only_build"


@pytest.mark.parametrize(("framework", "told"), [("pytorch", True), ("tensorflow", False), ("jax", False)])
def test_a_jetson_hears_of_pytorch_only_if_it_runs_that(lookup, framework, told):
    assert ("uninstall torch" in lookup("Jetson AGX Orin", framework=framework).summary) == told


def test_a_gpu_that_is_too_old_is_not_sent_to_newer_builds(lookup):
    summary = lookup("GTX 680", framework="tensorflow").summary
    assert ("tensorflow-cpu" in summary, "nightly" in summary) == (True, False)


@pytest.mark.parametrize(("beside", "told"), [("", True), ("GPU 1: Tesla V100-SXM2-32GB\n", False)])
def test_the_open_modules_are_not_advised_beside_a_card_that_they_cannot_drive(diagnose, beside, told):
    error = "NVRM: The NVIDIA GPU installed in this system requires use of the NVIDIA open kernel modules."
    steps = diagnose(f"GPU 0: NVIDIA GeForce RTX 5090\n{beside}{error}").causes[0].steps
    assert any(step.startswith("Install the open") for step in steps) == told


def test_a_gpu_of_another_make_is_not_dropped_in_silence(lookup):
    assert any("7900 XTX was left out" in text for text in lookup("RTX 3090", "Radeon RX 7900 XTX").warnings)


def test_comfyui_has_no_batch_to_run(diagnose):
    steps = " ".join(
        diagnose("# ComfyUI Error Report\nRuntimeError: CUDA error: device-side assert triggered").causes[0].steps
    )
    assert ("Start ComfyUI" in steps, "batch" in steps) == (True, False)


@pytest.mark.parametrize(
    ("later", "gpus"),
    [
        ("Sorry, it is an RTX 4090", ["4090"]),
        ("oops, it's actually a RTX 4090.", ["4090"]),
        ("I meant RTX 4090", ["4090"]),
        ("Sorry, I also have an RTX 4090", ["5090", "4090"]),
    ],
)
def test_a_correction_replaces_the_gpu_that_was_typed(engine, later, gpus):
    cards = engine.analyse_paste(f"I have an RTX 5090 with torch 2.4.1+cu121\n{later}").machine.cards
    assert [card.name.split()[-1] for card in cards] == gpus


def test_someone_who_runs_another_stack_is_offered_no_pytorch(diagnose):
    assert diagnose("I use Ollama with an RTX 4080").recipes == ()
    assert diagnose("I have an RTX 4080").recipes


@pytest.mark.parametrize(("tag", "verdict"), [("torch2.9.0andhigher", "expected_to_work"), ("torch2.9.0", "fails")])
def test_a_wheel_for_a_release_and_higher_goes_with_later_ones(diagnose, tag, verdict):
    assert (
        diagnose(f"RTX 5090, Windows 11, torch 2.10.0+cu130, sageattention 2.2.0+cu130{tag}.post4").verdict == verdict
    )


def test_amds_own_build_for_windows_is_not_said_to_be_missing(diagnose):
    answer = diagnose("Windows 11, RX 9070 XT, torch 2.9.0+rocmsdk20251116\nKeyError: 'state_dict'")
    assert "No released" not in " ".join([answer.summary, *answer.warnings])


@pytest.mark.parametrize(
    ("torch", "installed", "pin"),
    [("2.7.1", "torchcodec==0.1.0", "torchcodec==0.3.0"), ("2.8.0", "sgl-kernel==0.2.8", "sgl-kernel==0.3.5")],
)
def test_a_release_that_is_known_to_pair_beats_a_nearer_one_that_is_not(diagnose, torch, installed, pin):
    answer = diagnose(f"A100, Python 3.11\ntorch=={torch}\n{installed}")
    assert pin in answer.recipes[0].commands["pip"]
