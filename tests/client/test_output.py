"""How an Answer reads, and its exit status."""

import io
from argparse import Namespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpucombo.output import show
from gpucombo.result import Result
from gpucombo_server.engine.schemas.answer import Answer, Cause, Recipe
from gpucombo_server.engine.schemas.fingerprint import Setup

COMMANDS = {"pip": "pip install torch", "conda": "conda install \\\n  pytorch " + "long " * 40}
RECIPES = [{"commands": COMMANDS, "needs_driver": "525.60", "installed": True}, {"commands": {"pip": "second best"}}]
PASSED = {"probes": [{"name": name, "outcome": "pass"} for name in ("init", "matmul", "conv")]}


def shown(answer, form="text", verbose=False):
    stream = io.StringIO()
    show(Result(answer), form, stream, options=Namespace(verbose=verbose, formats=()))
    return stream.getvalue()


@pytest.mark.parametrize(
    ("verdict", "codes", "report", "status"),
    [
        ("works", [], None, 0),
        ("expected_to_work", [], None, 0),
        ("unknown", [], PASSED, 0),
        ("mixed", [], PASSED, 0),
        ("fails", [], PASSED, 1),
        ("works", ["user_code"], None, 1),
        ("works", ["unexplained", "user_code"], None, 3),
        ("works", [], {"probes": [*PASSED["probes"], {"name": "rnn", "outcome": "timeout"}]}, 1),
        ("works", ["unexplained"], PASSED, 3),
        ("works", [], {"probes": [{"name": "init", "outcome": "skipped"}]}, 3),
        ("mixed", [], None, 3),
        ("a later release's verdict", [], None, 3),
    ],
)
def test_exit_status(verdict, codes, report, status):
    assert Result({"verdict": verdict, "causes": [{"code": code} for code in codes]}, report).status == status


@pytest.mark.parametrize(("installer", "form"), [("conda", "conda"), ("uv", "pip"), (None, "pip")])
def test_the_command_is_for_the_users_installer_and_is_never_wrapped(installer, form):
    text = shown({"reinstall": True, "recipes": RECIPES, "fingerprint": {"installer": installer}})
    assert all(line in text for line in COMMANDS[form].splitlines())
    assert "driver to 525.60" in text
    assert "second best" not in text


def test_no_recipe_is_pushed_when_reinstalling_is_not_the_advice():
    assert "install" not in shown({"reinstall": False, "recipes": RECIPES, "causes": [{"code": "user_code"}]}).lower()


def test_a_recipe_shows_its_changes_and_for_a_uv_project_the_lines_that_last():
    change = {"package": "xformers", "installed": "0.0.28", "version": "0.0.29", "why": "It is built for torch 2.6."}
    recipe = {
        "framework": "pytorch",
        "commands": COMMANDS,
        "changes": [change],
        "pyproject": "[tool.uv.sources]\nx = 1",
    }

    text = shown({"reinstall": True, "recipes": [recipe]}, verbose=True)

    assert "Install xformers 0.0.29\n" in text
    assert "  - xformers 0.0.29, in place of 0.0.28: It is built for torch 2.6." in text
    assert text.index("[tool.uv.sources]\n      x = 1") < text.index("pip install torch")


def test_a_recipe_may_be_for_rocm():
    recipe = {"framework": "pytorch", "framework_version": "2.8.0", "cuda": "rocm6.4"}
    assert "Install PyTorch 2.8.0 with ROCm 6.4" in shown({"reinstall": True, "recipes": [recipe]})


@pytest.mark.parametrize(
    ("outcome", "status", "heading"), [("pass", 0, "OK BY THE PROBES ALONE: "), ("skipped", 3, "CANNOT TELL: ")]
)
def test_a_package_that_was_not_judged_is_no_plain_ok(outcome, status, heading):
    answer = {"verdict": "expected_to_work", "unjudged": ["cupy-cuda12x"]}
    result = Result(answer, {"probes": [*PASSED["probes"], {"name": "package", "package": "cupy", "outcome": outcome}]})
    show(result, "text", stream := io.StringIO())

    assert (result.status, Result(answer).status) == (status, 3)
    assert stream.getvalue().startswith(heading.strip())
    assert "cupy-cuda12x" in stream.getvalue()


def test_a_command_in_a_step_stays_on_one_line():
    command = "`CUDA_LAUNCH_BLOCKING=1 python train.py --with many --more options`"
    assert command in shown({"causes": [{"steps": ["word " * 15 + command]}]})


def test_in_markdown_text_stays_text():
    page = shown(
        {"summary": "<b> [a](b) `x<y`", "causes": [{"line": "```\n# out"}], "fingerprint": {"os": "a|b"}}, "markdown"
    )
    assert r"\<b\> \[a\](b) `x<y`" in page
    assert "````\n```\n# out\n````" in page
    assert r"| a\|b |" in page


FIELDS = st.sampled_from(sorted({name for model in (Answer, Cause, Recipe, Setup) for name in model.model_fields}))
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(FIELDS, inner, max_size=12),
    max_leaves=30,
)


@given(st.fixed_dictionaries({"new_field": JSON}, optional=dict.fromkeys(Answer.model_fields, JSON)))
def test_an_answer_of_any_shape_can_be_shown(answer):
    assert shown(answer).startswith(("OK", "BROKEN", "CANNOT TELL", "WHAT TO INSTALL"))
    assert shown(answer, "markdown").startswith("### ")


def test_a_short_answer_is_the_first_cause_and_its_command_and_the_rest_is_behind_verbose():
    causes = [
        {"title": "Too new", "confidence": "likely", "steps": ["Install it.", "Then pin it."], "recipe_step": 0},
        {"title": "An extension", "confidence": "possible", "steps": ["Compile it."]},
        {"title": "A broken driver", "confidence": "certain", "steps": ["Reboot."]},
    ]
    answer = {
        "verdict": "unknown",
        "causes": causes,
        "reinstall": True,
        "recipes": RECIPES,
        "fingerprint": {"os": "linux"},
    }

    short, whole = shown(answer), shown(answer, verbose=True)

    places = [
        short.index(text) for text in ("Install it.", "pip install torch", "Then pin it.", "Reboot.", "An extension")
    ]
    assert places == sorted(places)
    for hidden in ("Compile it.", "What this rests on"):
        assert hidden in whole
        assert hidden not in short
    assert "unknown" not in whole
