"""A fix is in the file's own format, and passes when it is applied."""

import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.planning.samples import CONDA, CU126_PYPROJECT, POETRY, PYLOCK, PYTORCH, UV_LOCK, pyproject
from tests.planning.test_files import BY_EXTRA, IMAGE

V100, NEWEST = {"gpu": "V100"}, {"gpu": "RTX 5090"}
GEFORCE_535 = {"gpu": "RTX 3090", "driver": "535.104.05"}
STAGES = """ARG CUDA=13.0.0
FROM nvidia/cuda:${CUDA}-devel-ubuntu22.04 AS build
RUN python3 -m venv /opt/venv && \\
    /opt/venv/bin/pip install torch torchvision
FROM nvidia/cuda:${CUDA}-runtime-ubuntu22.04
COPY --from=build /opt/venv /opt/venv
"""

# The files, the target, the cause, and what the new files say.
CASES = {
    "a range on a V100": ("torch>=2.4  # why", V100, "gpu_too_old", "+cu126  # why"),
    "xFormers for CUDA 11": ("torch\nxformers", {"gpu": "T4", "driver": "470.182.03"}, "driver_too_old", "+cu118"),
    "PyTorch through vLLM": ("vllm", V100, "gpu_too_old", "vllm=="),
    "vLLM on an older driver": ("vllm", {"gpu": "A100", "driver": "550.54.15"}, "driver_too_old", "vllm"),
    "pins in conflict": ("vllm==0.8.5\ntorch==2.7.0", {"gpu": "A100"}, "package_mismatch", "torch==2.6.0"),
    "Windows": ("torch\ntorchvision", {"gpu": "RTX 4090", "os": "windows"}, "cpu_only_build", f"{PYTORCH}/cu1"),
    "a build without its index": ("torch==2.4.0+cu118", {"gpu": "T4"}, "no_wheel", "torch==2.4.0"),
    "AMD": ("torch", {"gpu": "RX 7900 XTX"}, "cpu_only_build", "+rocm"),
    "JAX without its extra": ("jax", {"gpu": "A100"}, "cpu_only_build", "jax[cuda1"),
    "a runtime for another CUDA": ("torch==2.11.0\ncupy-cuda12x", {"gpu": "A100"}, "library_missing", "cupy-cuda13x"),
    "NumPy 2 under an old PyTorch": ("torch==2.1.2\nnumpy==2.0.1", {"gpu": "A100"}, "package_mismatch", "numpy<2"),
    "an included file": ({"dev.txt": "-r base.txt", "base.txt": "torch"}, V100, "gpu_too_old", "+cu126"),
    "pyproject.toml": ({"pyproject.toml": pyproject("torch>=2.4")}, V100, "gpu_too_old", "[tool.uv.sources]"),
    "uv's sources": ({"pyproject.toml": CU126_PYPROJECT}, NEWEST, "gpu_too_new", "[[tool.uv.index]]"),
    "Poetry": ({"pyproject.toml": POETRY}, V100, "gpu_too_old", "[[tool.poetry.source]]"),
    "Poetry with the standard tables": (
        {
            "pyproject.toml": pyproject(
                "torch (>=2.4)", more='[build-system]\nbuild-backend = "poetry.core.masonry.api"\n'
            )
        },
        V100,
        "gpu_too_old",
        'source = "pytorch-cu126"',
    ),
    "conda": ({"environment.yml": CONDA}, NEWEST, "gpu_too_new", "    - torch=="),
    "conda's old Python": ({"environment.yml": CONDA.replace("3.10", "3.8")}, NEWEST, "gpu_too_new", "- python=3.9"),
    "CUDA 13 on a GeForce": ({"Dockerfile": "FROM nvidia/cuda:13.0.0"}, GEFORCE_535, "driver_too_old", "cuda:12.2."),
    "stages": (
        {"Dockerfile": STAGES},
        GEFORCE_535,
        "driver_too_old",
        "ARG CUDA=12.2.2\nFROM nvidia/cuda:${CUDA}-devel",
    ),
    "PyTorch's image": ({"Dockerfile": IMAGE}, NEWEST, "gpu_too_new", "-cuda12.8-cudnn9-runtime"),
    "vLLM's image": ({"Dockerfile": "FROM vllm/vllm-openai:v0.8.5"}, NEWEST, "gpu_too_new", "vllm-openai:v0.9"),
    "NVIDIA's image": ({"Dockerfile": "FROM nvcr.io/nvidia/pytorch:25.03-py3"}, V100, "gpu_too_old", "24.12-py3"),
    "Python's image": (
        {"Dockerfile": "FROM python:3.8-slim\nRUN pip install torch"},
        NEWEST,
        "gpu_too_new",
        "3.10-slim",
    ),
    "uv pip in an image": (
        {"Dockerfile": "FROM python:3.12\nCOPY r.txt .\nRUN uv pip install -r r.txt", "r.txt": "torch\nrequests"},
        V100,
        "gpu_too_old",
        "ENV UV_INDEX_STRATEGY=unsafe-best-match\nRUN uv",
    ),
}


@pytest.mark.parametrize(("files", "target", "cause", "words"), CASES.values(), ids=CASES)
def test_a_fault_is_found_and_its_fix_passes(plan, repaired, files, target, cause, words):
    [outcome] = plan(files, **target).outcomes
    assert (outcome.verdict, outcome.cause) == ("fails", cause)
    assert words in "\n".join(repaired(files, **target).files.values())


def test_a_sound_project_gets_no_fix(plan):
    answer = plan({"pyproject.toml": CU126_PYPROJECT}, gpu="V100", driver="535.104.05")
    assert (answer.verdict, answer.outcomes[0].cuda, answer.fixes) == ("expected_to_work", "12.6", ())


def test_an_image_is_not_moved_back_for_the_installer_to_replace_its_pytorch(repaired):
    dockerfile = "FROM pytorch/pytorch:2.4.0-cuda12.4-cudnn9-devel\nRUN pip install torchcodec 'bitsandbytes>=0.50'"
    fix = repaired({"Dockerfile": dockerfile}, driver="580.65.06", **NEWEST)
    assert f"pytorch:{fix.packages['torch'].partition('+')[0]}-" in fix.files["Dockerfile"]


def test_forward_compatibility_starts_the_same_image_in_a_data_centre(plan):
    [outcome] = plan({"Dockerfile": "FROM nvidia/cuda:13.0.0"}, gpu="A100", driver="535.104.05").outcomes
    assert outcome.verdict == "expected_to_work"
    assert "forward compatibility" in outcome.notes[0]


@pytest.mark.parametrize("lock", [{"uv.lock": UV_LOCK}, {"pylock.toml": PYLOCK}], ids=["uv.lock", "pylock.toml"])
def test_a_lock_file_is_fixed_where_it_comes_from(plan, lock):
    answer = plan(lock | {"pyproject.toml": pyproject("torch>=2.4")}, **V100)
    [fix] = answer.fixes
    assert (answer.verdict, fix.relock, list(fix.files)) == ("fails", True, ["pyproject.toml"])
    assert plan(fix.files, **V100).verdict == "expected_to_work"

    [alone] = plan(lock, **V100).fixes
    assert (alone.files, alone.relock) == ({}, True)
    assert any(f"{PYTORCH}/cu12" in edit.new for edit in alone.edits)


def test_an_image_that_installs_a_lock_file_gets_no_pip_command(plan):
    dockerfile = "FROM python:3.12\nCOPY . .\nRUN uv sync --frozen"
    [fix] = plan({"Dockerfile": dockerfile, "uv.lock": UV_LOCK, "pyproject.toml": pyproject("torch")}, **V100).fixes
    assert (list(fix.files), fix.relock, fix.verdict) == (["pyproject.toml"], True, "expected_to_work")


def test_the_projects_own_extra_comes_before_any_edit(plan):
    [fix] = plan({"pyproject.toml": BY_EXTRA}, gpu="A100", extra=["cpu"]).fixes
    assert (fix.needs_extra, fix.edits) == ("gpu", ())


def test_the_markers_of_uvs_sources_stay(repaired):
    sources = (
        '[{ index = "pytorch", marker = "os_name == \'nt\'" }, { index = "pytorch", marker = "os_name != \'nt\'" }]'
    )
    text = CU126_PYPROJECT.replace('{ index = "pytorch" }', sources)
    document = tomllib.loads(repaired({"pyproject.toml": text}, **NEWEST).files["pyproject.toml"])
    on_windows, elsewhere = document["tool"]["uv"]["sources"]["torch"]
    assert on_windows == {"index": elsewhere["index"], "marker": "os_name == 'nt'"}


def test_constraints_are_kept_where_they_can_be_and_else_named(repaired):
    within = repaired("torch>=2.4,<2.9\nbitsandbytes>=0.43\ntriton>=2", gpu="GTX 1080")
    assert (within.dropped, within.packages["torch"]) == ((), "2.8.0+cu126")
    assert within.files["requirements.txt"].endswith("\ntriton>=2")

    beyond = repaired("torch==2.4.1\nnumpy>=1.26", **NEWEST)
    assert beyond.dropped == ("torch==2.4.1 (requirements.txt)",)
    assert beyond.files["requirements.txt"].endswith("\nnumpy>=1.26")


@pytest.mark.parametrize(
    ("text", "gpu", "line"),
    [
        ("torch==2.1.2\nnumpy>=1.22", "A100", "numpy<2,>=1.22"),
        ("jax[cuda12]==0.6.2", "V100", "nvidia-cudnn-cu12==9.10"),
        ("vllm==0.9.2", "A100", "transformers<4.54"),
    ],
)
def test_a_limit_that_no_installer_knows_is_added(plan, repaired, text, gpu, line):
    assert plan(text, gpu=gpu).verdict == "unknown"
    assert line in repaired(text, gpu=gpu).files["requirements.txt"]


@pytest.mark.parametrize(
    ("text", "target", "triton"),
    [
        ("torch==2.4.1\ntriton==3.0.0", NEWEST, ["triton==3.3.1"]),
        ("torch==2.1.2\ntriton==2.1.0", {"gpu": "T4", "python": "3.13"}, ["triton", "triton==3.1.0"]),
    ],
)
def test_a_pin_on_triton_moves_with_pytorch(repaired, text, target, triton):
    assert repaired(text, **target).files["requirements.txt"].split("\n")[-1] in triton


def test_companions_come_from_their_frameworks_index(repaired):
    text = CU126_PYPROJECT.replace("torchvision = ", "torchaudio = ").replace('>=2.4"', '==2.8.0", "torchaudio"')
    fixed = repaired({"pyproject.toml": text}, gpu="RTX 4070", os="windows").files["pyproject.toml"]
    assert tomllib.loads(fixed)["tool"]["uv"]["sources"].keys() == {"torch", "torchaudio", "torchvision"}


def test_what_the_edits_do_not_show_is_noted(repaired):
    def notes(files, **target):
        return " ".join(repaired(files, **target).notes)

    assert "no hashes" in notes("torch==2.11.0 --hash=sha256:00", **V100)
    assert "pip does not read" in notes({"standard input": pyproject("torch")}, **V100)
    assert "--index-strategy" in notes("torch", installer="uv", **V100)
    assert "Ubuntu 24.04" in notes({"Dockerfile": "FROM nvidia/cuda:12.8.1-base-ubuntu24.04"}, **GEFORCE_535)
    assert "On driver 580" in notes("torch==2.11.0", **GEFORCE_535)


def test_where_no_file_can_help_it_names_the_driver_or_the_package(plan):
    [fix] = plan("torch==2.7.1+cu128\n-i " + f"{PYTORCH}/cu128", gpu="RTX 5090", driver="550.54.15").fixes
    assert (fix.edits, fix.needs_driver[:3]) == ((), "570")

    answer = plan("torch\nflash-attn", **V100)
    assert (answer.verdict, answer.fixes) == ("fails", ())
    assert any(warning.startswith("No wheel of FlashAttention") for warning in answer.warnings)


def test_the_table_for_a_readme_keeps_to_the_constraints(plan):
    rows = {row.architecture: row for row in plan("torch==2.1.2", generations=True).generations}
    assert (rows["Volta"].install, rows["Volta"].driver[:3]) == ('pip install torch==2.1.2 "numpy<2"', "525")
    assert (rows["Blackwell"].install, "none for the" in rows["Blackwell"].note) == (None, True)


LINES = [
    "torch",
    "torch==2.1.2",
    "torchvision",
    "vllm==0.8.5",
    "xformers",
    "bitsandbytes",
    "onnxruntime-gpu",
    "numpy>=2",
]
WRITERS = [
    lambda lines: {"requirements.txt": "\n".join(lines)},
    lambda lines: {"pyproject.toml": pyproject(*lines)},
    lambda lines: {"environment.yml": CONDA + "".join(f"    - {line}\n" for line in lines)},
    lambda lines: {"Dockerfile": f"{IMAGE}RUN pip install {' '.join(map(repr, lines))}"},
]


@settings(max_examples=40)
@given(
    st.sampled_from(WRITERS),
    st.lists(st.sampled_from(LINES), min_size=1, max_size=3, unique=True),
    st.lists(st.sampled_from(["GTX 1080", "V100", "A100", "RTX 5090", "RX 7900 XTX"]), min_size=1, max_size=2),
    st.sampled_from([None, "535.104.05", "580.65.06"]),
)
def test_any_fix_gives_the_verdict_that_it_promises(plan, write, lines, gpus, driver):
    answer = plan(write(lines), gpu=gpus, driver=driver)
    for fix in answer.fixes:
        served = [machine.partition(",")[0] for machine in fix.machines]
        again = plan(write(lines) | fix.files, gpu=served, driver=fix.needs_driver or driver)
        assert again.verdict == fix.verdict != "fails"
    assert answer.fixes or answer.verdict != "fails" or any("No change" in warning for warning in answer.warnings)


@pytest.mark.parametrize("last", [False, True])
def test_condas_toolkit_moves_to_the_new_cuda(repaired, last):
    toolkit = "  - cudnn=8.4\n  - cudatoolkit-dev=11.6\n"
    text = CONDA.partition("  - pip:")[0] + toolkit + ("" if last else "  - pip:\n    - timm\n")
    new = repaired({"environment.yml": text}, **NEWEST).files["environment.yml"]
    assert ("  - conda-forge::cuda-toolkit=12.8\n" in new, "11.6" in new, "cudnn" in new) == (True, False, False)


def test_the_variables_that_spell_the_images_cuda_move_with_it(repaired):
    text = (
        "FROM nvidia/cuda:13.0.0-runtime-ubuntu22.04\nARG CUDA_VERSION=13.0.0 APP=13.0\nENV WHEELS=cu130\n"
        f"RUN pip install torch==2.9.0 -i {PYTORCH}/$WHEELS\n"
    )
    new = repaired({"Dockerfile": text}, gpu="RTX 5090", driver="570.86.15").files["Dockerfile"]
    assert new == text.replace("13.0.0", "12.8.1").replace("cu130", "cu128")


def test_a_companion_that_comes_unasked_moves_with_its_framework(repaired):
    fix = repaired("whisperx<3.8", **GEFORCE_535 | {"gpu": "GTX 1080 Ti"})
    assert fix.packages["torchaudio"].partition("+")[2] == fix.packages["torch"].partition("+")[2] != ""


def test_a_pin_on_an_extension_for_the_old_pytorch_is_not_kept(plan):
    [fix] = plan("torch==2.1.2\ntorchtext==0.16.2\n", **NEWEST).fixes
    assert "torchtext==0.16.2 (requirements.txt)" in fix.dropped
    assert "0.16.2" not in fix.files["requirements.txt"]


def test_a_fault_between_two_other_packages_is_cured_with_the_rest(repaired):
    fix = repaired("torch==2.6.0\ndiffusers==0.29.0\ntransformers==5.2.0\n", **NEWEST)
    assert "transformers<5" in fix.files["requirements.txt"].split()


def test_the_catalog_knows_what_a_widely_used_package_brings(repaired):
    assert repaired("ultralytics", **V100).packages["torchvision"].endswith("+cu126")


def test_a_package_that_ended_before_the_new_pytorch_is_taken_out(repaired):
    assert "torchtext" not in repaired("torch==2.1.2\ntorchtext==0.16.2\n", **NEWEST).files["requirements.txt"]


def test_a_pin_that_only_lacks_its_index_is_kept(plan):
    [fix] = plan("torch==2.1.0+cu118\ntorchvision", gpu="RTX 3090", python=None).fixes
    assert not fix.dropped
    assert fix.packages["torch"] == "2.1.0+cu118"
