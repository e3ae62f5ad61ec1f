import ast
import shlex

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from gpucombo_server.engine.catalog import load_catalog
from gpucombo_server.engine.model.crowd import Builds, Crowd
from gpucombo_server.engine.schemas.lookup import Lookup

CATALOG = load_catalog()
WHEELS = "https://download.pytorch.org/whl"


def named(recipe):
    return recipe.framework_version, recipe.cuda, recipe.python, recipe.needs_driver


@pytest.mark.parametrize(
    ("gpu", "driver", "python", "version", "first"),
    [
        ("A100", "460.32.03", "3.8", "1.8.1+cu102", ("1.8.1", "11.1", "3.8", None)),
        ("RTX A4000", "535.54.03", "3.7", "1.1.0+cu100", ("1.8.1", "11.1", "3.7", None)),
        ("Tesla T4", "470.182.03", "3.11", "2.1.0+cu121", ("2.1.0", "11.8", "3.11", None)),
        ("GTX 1080", "580.95.05", "3.12", "2.15.0+cu132", ("2.14.1", "12.6", "3.12", None)),
        ("RTX 5090", "570.86.16", "3.8", "2.4.1+cu121", ("2.7.1", "12.8", "3.9", None)),
        ("RTX 5090", "550.54.14", "3.12", "2.7.1+cu128", ("2.7.1", "12.8", "3.12", "570.26")),
        ("RTX 3080", "455.23.05", "3.8", "1.7.1+cu110", ("1.7.1", "11.0", "3.8", None)),
    ],
)
def test_the_smallest_change_comes_first(lookup, gpu, driver, python, version, first):
    assert named(lookup(gpu, driver=driver, python=python, framework_version=version).recipes[0]) == first


@pytest.mark.parametrize(
    ("gpu", "machine", "form", "command"),
    [
        (
            "A100",
            {"framework_version": "2.9.0+cu126"},
            "uv",
            "uv pip install torch==2.9.0+cu126 torchvision==0.24.0+cu126 torchaudio==2.9.0+cu126 "
            f"--extra-index-url {WHEELS}/cu126 --index-strategy unsafe-best-match",
        ),
        (
            "A100",
            {"framework_version": "1.10.1+cu113"},
            "pip",
            'pip install torch==1.10.1+cu113 torchvision==0.11.2+cu113 torchaudio==0.10.1+cu113 "numpy<2" '
            f"-f {WHEELS}/torch_stable.html",
        ),
        (
            "A100",
            {"framework_version": "2.1.0+cu118"},
            "conda",
            'conda install "pytorch==2.1.0=*cuda*" torchvision==0.16.0 torchaudio==2.1.0 pytorch-cuda=11.8 '
            '"mkl<2024.1" "numpy<2" -c pytorch -c nvidia',
        ),
        (
            "RTX 2080",
            {"framework_version": "1.1.0+cu100", "python": "3.7"},
            "pip",
            f"pip install --force-reinstall {WHEELS}/cu100/torch-1.1.0-cp37-cp37m-linux_x86_64.whl "
            f"{WHEELS}/cu100/torchvision-0.3.0-cp37-cp37m-linux_x86_64.whl -f {WHEELS}/torch_stable.html",
        ),
        (
            "GTX 1080",
            {"framework": "jax", "framework_version": "0.6.2"},
            "pip",
            'pip install "jax[cuda12]==0.6.2" nvidia-cudnn-cu12==9.10.2.21',
        ),
        (
            "RTX 3060",
            {"framework": "tensorflow", "framework_version": "2.16.1", "os": "windows", "python": "3.10"},
            "conda",
            'conda install cudatoolkit=11.2 "cudnn>=8.1,<9" -c conda-forge\npip install tensorflow==2.10.1 "numpy<2"',
        ),
    ],
)
def test_commands(lookup, gpu, machine, form, command):
    assert lookup(gpu, **machine).recipes[0].commands[form] == command


def test_one_build_serves_all_the_gpus_or_none_is_offered(lookup):
    assert named(lookup("GTX 1080", "RTX 4090", python="3.12").recipes[0])[:2] == ("2.14.1", "12.6")
    answer = lookup("Tesla K80", "RTX 5090")
    assert answer.recipes == ()
    assert answer.summary.startswith("No released PyTorch build")
    assert answer.summary.endswith("together: use one environment for each.")


def test_no_step_points_at_a_recipe_that_is_not_there(lookup):
    answer = lookup("RTX 5090", framework="tensorflow", framework_version="2.19.0")
    steps = " ".join(answer.causes[0].steps)
    assert (answer.recipes, "recipe" in steps, "nightly" in steps) == ((), False, True)


@pytest.mark.parametrize(
    ("paste", "command"),
    [
        ("jax 0.6.2 on an A100: a CUDA-enabled jaxlib is not installed", 'pip install "jax[cuda12]==0.6.2"'),
        (
            "GTX 1080\ntensorflow==2.20.0\nnvidia-cudnn-cu12==9.13.0.50",
            'pip install "tensorflow[and-cuda]==2.20.0" nvidia-cudnn-cu12==9.10.2.21',
        ),
        (
            "tensorflow 2.15.1, RTX 3080: Cannot dlopen some GPU libraries",
            'pip install "tensorflow[and-cuda]==2.15.1" "numpy<2"',
        ),
        (
            "A100\ntensorflow==2.18.0\nnvidia-cudnn-cu12==9.1.0.70\n"
            "Loaded runtime CuDNN library: 9.1.0 but source was compiled with: 9.3.0.",
            'pip install "tensorflow[and-cuda]==2.18.0"',
        ),
    ],
)
def test_the_version_stays_when_only_its_libraries_are_wrong(diagnose, paste, command):
    answer = diagnose(paste)
    assert (answer.reinstall, answer.recipes[0].commands["pip"]) == (True, command)


@pytest.mark.parametrize(
    ("paste", "first", "never"),
    [
        (
            "RTX 3090, torch 2.1.0+cu118: The NVIDIA driver on your system is too old",
            ("2.0.1", "11.7"),
            {"11.8", "12.1"},
        ),
        ("RTX 4090, torch 1.13.1+cu117, python 3.7: CUFFT_INTERNAL_ERROR", ("2.0.0", "11.8"), {"11.6", "11.7"}),
        ("RTX 3090, tensorflow 2.16.1: Cannot dlopen some GPU libraries", ("2.16.2", "12.3"), set()),
        ("RTX 5090, driver 580.95.05, torch 2.14.1+cu126", ("2.14.1", "13.0"), {"12.6"}),
        ("Radeon 610M and RTX 4060, torch 2.5.1+cpu, windows 11", ("2.5.1", "11.8"), set()),
    ],
)
def test_the_fix_does_not_have_the_same_fault(diagnose, paste, first, never):
    recipes = diagnose(paste).recipes
    assert named(recipes[0])[:2] == first
    assert never.isdisjoint(recipe.cuda for recipe in recipes)


def test_an_old_gpu_is_warned_of_the_cudnn_that_pip_would_bring(lookup):
    answer = lookup("GTX 1080", framework="jax", framework_version="0.6.2")
    assert "nvidia-cudnn-cu12==9.10.2.21" in answer.warnings[0]


def test_says_where_support_ends_and_what_it_assumed(lookup):
    warnings = " ".join(lookup("Tesla V100").warnings)
    assert "PyTorch 2.14.1 is the last release" in warnings
    assert "It assumes Linux on x86_64 and Python 3.14." in lookup("Tesla V100").recipes[0].notes
    assert "last release" not in " ".join(lookup("H100").warnings)


def test_a_build_that_fails_for_the_crowd_or_needs_a_newer_glibc_is_not_offered(lookup):
    best = lookup("A100", glibc="2.17").recipes[0]
    assert (best.framework_version, best.cuda) == ("2.6.0", "12.4")
    others = lookup("A100", glibc="2.17", crowd=Crowd(builds=Builds(fails=frozenset({("2.6.0", "12.4")})))).recipes
    assert others
    assert named(best) not in map(named, others)


def test_a_release_whose_install_often_fails_is_not_suggested(lookup):
    answer = lookup(
        "A100",
        driver="535.54.03",
        python="3.11",
        framework="tensorflow",
        framework_version="2.13.1",
        error="InternalError: CUDA error: odd",
    )
    assert [recipe.framework_version for recipe in answer.recipes[:3]] == ["2.13.1", "2.13.0", "2.12.1"]


def test_with_nothing_installed_the_summary_is_the_recipe(lookup):
    assert (
        lookup("GTX 1080", python="3.12").summary == "For the GeForce GTX 1080, install PyTorch 2.14.1 with CUDA 12.6."
    )


def test_an_arm_only_gpu_gets_arm_wheels(lookup):
    answer = lookup("GB10", driver="580.95.05")
    arm = {(build.version, build.cuda) for build in CATALOG.builds if "linux-aarch64" in build.platforms}
    assert answer.fingerprint.arch == "aarch64"
    assert {named(recipe)[:2] for recipe in answer.recipes} <= arm
    assert answer.recipes[0].cuda != "12.8"  # it predates the GB10


@settings(max_examples=400)
@given(
    gpus=st.lists(st.sampled_from([gpu.name for gpu in CATALOG.gpus if not gpu.integrated]), min_size=1, max_size=2),
    branch=st.sampled_from([branch.branch for branch in CATALOG.branches]),
    framework=st.sampled_from(["pytorch", "tensorflow", "jax"]),
    python=st.sampled_from(["3.6", "3.8", "3.10", "3.12", "3.13t", "3.15"]),
    os=st.sampled_from(["linux", "windows"]),
)
def test_following_any_recipe_gives_a_combination_that_is_expected_to_work(lookup, gpus, branch, framework, python, os):
    answer = lookup(*gpus, driver=f"{branch}.99", framework=framework, python=python, os=os)
    assert answer.recipes or "No released" in " ".join([answer.summary, *answer.warnings]) or answer.causes
    assume(answer.recipes)  # Hypothesis fails a test that discards most of its examples.
    for recipe in answer.recipes:
        dropped = any(cause.code == "driver_broken" for cause in answer.causes)
        after = lookup(
            *gpus,
            driver=None if dropped else recipe.needs_driver or f"{branch}.99",
            framework=framework,
            framework_version=recipe.framework_version,
            cuda=recipe.cuda,
            python=recipe.python,
            os=os,
        )
        assert after.verdict == "expected_to_work", (named(recipe), after.summary)
        assert recipe.framework_version in recipe.commands["pip"]
        ast.parse(shlex.split(recipe.verify)[2])


@pytest.mark.parametrize(
    ("asked", "says"),
    [
        ({"gpu": ["RTX 4060"], "python": "3.13", "package": ["torch==2.1.0"]}, "and none for 3.13"),
        ({"gpu": ["Intel Arc A770"]}, "not Intel's"),
        ({"gpu": ["RTX 4090"], "os": "windows", "require": ["vllm"]}, "on Windows itself. Work inside WSL 2"),
        ({"gpu": ["RX 7900 XTX"], "require": ["xformers"]}, "no build of xformers for the Radeon RX 7900 XTX"),
        ({"gpu": ["8.7"], "framework": "jax", "framework_version": "0.11.1"}, "This is a Jetson"),
        ({"gpu": ["RTX 3060"], "cuda": "12.1"}, "CUDA 12.1 supports"),
        (
            {"gpu": ["RTX 5070 Ti"], "os": "windows", "package": ["torch==2.7.1+cu128", "xformers==0.0.28.post3"]},
            "xFormers does not match",
        ),
    ],
)
def test_the_headline_names_what_stands_in_the_way(engine, asked, says):
    answer = engine.answer(engine.analyse(engine.read.lookup(Lookup.model_validate(asked))), Crowd())
    assert says in answer.summary
