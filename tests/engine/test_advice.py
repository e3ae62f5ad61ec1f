"""Every error ends in an action that can be followed, on any machine."""

import re
import tomllib
from pathlib import Path

import pytest

from gpucombo_server.engine.model.crowd import Crowd
from gpucombo_server.engine.pipeline import Engine
from gpucombo_server.engine.schemas.report import Observation

HERE = Path(__file__).parent
TABLE = tomllib.loads((HERE / "errors.toml").read_text(encoding="utf-8"))
SIGNATURES = Engine.load().table.signatures
PASTES = {path.stem: path.read_text(encoding="utf-8") for path in sorted((HERE / "pastes").iterdir())}
MACHINES = [
    "",
    "H100, Driver Version: 570.86.10, torch 2.6.0+cu124, Ubuntu",
    "RTX 5090, Driver Version: 570.86.10, torch 2.6.0+cu124, Python 3.12, Ubuntu, docker, vllm==0.8.5",
    "GTX 1080, torch 2.8.0+cu128, D:\\ComfyUI_windows_portable\\python_embeded\\Lib\\site-packages\\xformers\\ops.py",
    "Tesla K80, Driver Version: 470.182.03, tensorflow 2.15.0, Python 3.10, CentOS, sbatch",
    "RX 6700 XT, torch 2.5.1+rocm6.2, Ubuntu",
    "Jetson Orin Nano, JetPack 6.2",
]
PLACEHOLDER = re.compile(r"[{}]|None\b(?!, the build)|\b(?:NAME|VERSION|PACKAGE)\b|<[a-zA-Z_]+>|^\[")
# No answer may say both.
CONTRADICTIONS = [
    (r"Do not update the driver", r"[Uu]pdat\w+ the (?:host's )?NVIDIA driver"),
    (r"Leave the system's CUDA toolkit alone", r"Install (?:the|a) (?:CUDA [\d.]+ |CUDA )?toolkit"),
    (r"Unset HSA_OVERRIDE_GFX_VERSION", r"[Ss]et `HSA_OVERRIDE_GFX_VERSION"),
    (r"No released PyTorch build", r"install [^`]*\btorch\b"),
]


def faults(answer):
    for cause in answer.causes:
        if not cause.steps or cause.steps[0].startswith("Or "):
            yield "it has no first step"
        for step in cause.steps:
            if "recipe" in step:
                yield f"it speaks of recipes, a word that no user is shown: {step}"
            if PLACEHOLDER.search(step):
                yield f"it holds a placeholder: {step}"
    if not answer.causes:
        return
    steps, setup = answer.causes[0].steps, answer.fingerprint
    if answer.reinstall != (answer.causes[0].recipe_step == 0):
        yield "the first step and `reinstall` disagree"
    said = "\n".join([answer.summary, *steps, *answer.warnings])
    if answer.reinstall and re.search(r"(?i)do not reinstall|reinstalling [\w ]*will not help", said):
        yield "it advises an install, and against one"
    yield from (f"it says both {pair}" for pair in CONTRADICTIONS if all(re.search(side, said) for side in pair))
    for step in steps:
        if setup.layout == "comfyui-portable" and re.search(r"`(?:pip|python) ", step) and "WSL" not in step:
            yield f"it reaches another Python: {step}"
        if setup.os == "windows" and re.search(r"`(?:export|unset) ", step):
            yield f"it is for another shell: {step}"


@pytest.mark.parametrize("name", SIGNATURES)
def test_the_steps_for_each_error_hold_together_on_any_machine(diagnose, name):
    signature = SIGNATURES[name]
    for machine in MACHINES:
        answer = diagnose(f"{machine}\n{signature.example}")
        assert answer.causes or signature.harmless or signature.warning, machine
        assert [*faults(answer)] == [], machine


@pytest.mark.parametrize("name", PASTES)
def test_the_steps_for_each_paste_hold_together(diagnose, name):
    assert [*faults(diagnose(PASTES[name]))] == []


@pytest.mark.parametrize("row", TABLE["errors"], ids=lambda row: row[0][:60])
def test_an_error_gets_its_cause_and_its_fix(diagnose, row):
    text, code, *words = row
    answer = diagnose(text)
    command = answer.recipes[0].commands["pip"] if answer.reinstall else ""
    advice = "\n".join([answer.summary, command, *answer.causes[0].steps])
    assert answer.causes[0].code == code
    assert [word for word in words if word.removeprefix("not ") in advice] == [
        word for word in words if not word.startswith("not ")
    ], advice
    assert [*faults(answer)] == []


@pytest.mark.parametrize("text", TABLE["harmless"])
def test_a_harmless_warning_is_called_harmless(diagnose, text):
    answer = diagnose(text)
    assert (answer.causes, answer.reinstall, "harmless" in answer.summary) == ((), False, True)


@pytest.mark.parametrize("text", TABLE["unknown"])
def test_an_unknown_error_on_a_sound_machine_is_unexplained(diagnose, text):
    answer = diagnose(f"RTX 4090, torch 2.6.0+cu124, Driver Version: 570.86.10\n{text}")
    assert (answer.causes[0].code, answer.reinstall) == ("unexplained", False)


@pytest.mark.parametrize("text", TABLE["no_error"])
def test_words_about_errors_are_no_error(diagnose, text):
    assert diagnose(text).causes == ()


def test_an_error_alone_asks_for_one_command(diagnose):
    answer = diagnose(SIGNATURES["no-kernel-image"].example)
    assert len({missing.command for missing in answer.missing}) == 1
    assert any("It assumes" in note for note in answer.recipes[0].notes)


def test_a_check_never_sends_anyone_to_run_a_check(engine):
    machine = {"gpus": [{"name": "A100"}], "driver": "550.54.15", "framework": "pytorch", "framework_version": "2.6.0"}
    for signature in SIGNATURES.values():
        probes = [{"name": "init", "outcome": "fail", "error": signature.example}]
        facts = engine.read.report(Observation.model_validate({"fingerprint": machine, "probes": probes}))
        steps = [step for cause in engine.answer(engine.analyse(facts), Crowd()).causes for step in cause.steps]
        assert not [step for step in steps if re.search(r"^(?:Run )?`gpucombo check[` ]", step)], signature.name


def test_no_remark_on_cuda_follows_a_lack_of_memory(diagnose):
    machine = "RTX 3090, driver 535.104.05, torch 2.4.1+cu124"
    assert any("minor-version" in warning for warning in diagnose(machine).warnings)
    assert diagnose(f"{machine}\ntorch.OutOfMemoryError: CUDA out of memory.").warnings == ()


def test_an_intel_card_gets_no_step_for_cuda(diagnose):
    steps = diagnose("Intel Arc A770, torch 2.8.0+xpu\nRuntimeError: UR error").causes[0].steps
    assert steps
    assert not re.search("CUDA|cuDNN|nvidia", " ".join(steps))


@pytest.mark.parametrize(
    ("code", "name"), [(700, "illegal-address"), (209, "no-kernel-image"), (804, "driver-compat-mismatch")]
)
def test_an_error_is_known_by_its_number_alone(diagnose, code, name):
    assert name in {cause.signature for cause in diagnose(f"CUDA error {code} at kernel.cu:81").causes}
