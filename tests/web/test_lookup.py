"""The lookup, the matrix and the search box, in a browser."""

import re

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow


def check(page, **fields):
    page.goto("/lookup")
    for name, value in fields.items():
        page.locator(f"main [name={name}]").fill(value)
    page.get_by_role("button", name="Check").click()


@pytest.mark.parametrize("gpus", ["8xV100, RTX 5090", "V100 RTX 5090"])
def test_every_gpu_is_judged(open_page, gpus):
    page = open_page()
    check(page, gpu=gpus, framework_version="2.6.0+cu124")
    expect(page.locator("#answer")).to_contain_text("Fails")
    expect(page.locator(".side .facts a")).to_have_text(["Tesla V100", "GeForce RTX 5090"])


def test_the_stated_cuda_is_kept_or_questioned(open_page):
    page = open_page()
    check(page, gpu="3090", framework_version="2.1", cuda="cu118")
    expect(page.locator(".recipe .panel:visible").first).to_contain_text("torch==2.1.2+cu118")
    check(page, gpu="3090", framework_version="2.9.0+cu128", cuda="12.6")
    expect(page.locator("#answer .verdict")).to_contain_text("Unknown")
    expect(page.locator("main")).to_contain_text("+cu128, which conflicts with CUDA 12.6")
    check(page, gpu="3090", cuda="12.0")
    expect(page.locator("#answer .verdict")).to_contain_text("Unknown")
    expect(page.locator("main")).to_contain_text("No build of a framework has CUDA 12.0")


def test_a_gpu_alone_gets_a_command_and_no_verdict(open_page):
    page = open_page()
    check(page, gpu="4090")
    expect(page.locator(".recipe").first).to_be_visible()
    expect(page.locator("#answer .verdict")).to_have_count(0)


PIP_LIST = """Package    Version  Editable project location
---------- -------- -------------------------
mine       0.1      /home/zebra/mine
torch      2.7.0
vllm       0.8.5

[notice] A new release of pip is available: 24.0 -> 25.0"""
PIP_FREEZE = """# Editable install
-e git+https://example.org/zebra.git@0123abc#egg=mine
other @ file:///home/zebra/other
torch==2.7.0  # pinned
vllm==0.8.5"""


@pytest.mark.parametrize(
    ("printed", "own"), [(PIP_LIST, "mine==0.1"), (PIP_FREEZE, "mine\nother")], ids=["list", "freeze"]
)
def test_the_packages_field_takes_what_pip_prints(open_page, printed, own):
    page = open_page()
    check(page, gpu="A100", package=printed)
    expect(page.locator("#answer .verdict")).to_contain_text("Fails")
    expect(page.get_by_label("Installed packages")).to_have_value(
        re.compile(own.replace("==", "[= ]+") + r"\ntorch[= ]+2.7.0\nvllm[= ]+0.8.5$")
    )


def test_packages_are_judged_and_a_recipe_says_what_it_changes(open_page):
    page = open_page()
    installed = "torch==2.7.0 vllm==0.8.5\ndcnv2==0.1"
    check(page, gpu="A100", driver="570", python="3.11", package=installed, require="xformers>=0.0.20,<1")
    expect(page.locator("#answer .verdict")).to_contain_text("Fails")
    expect(page.locator(".recipe").first.locator(".changes")).to_contain_text("→")
    expect(page.locator(".side")).to_contain_text("dcnv2 not judged")
    expect(page.get_by_label("Installed packages")).to_have_value("torch==2.7.0\nvllm==0.8.5\ndcnv2==0.1")
    expect(page.get_by_label("Wanted packages")).to_have_value("xformers>=0.0.20,<1")


@pytest.mark.parametrize(
    ("query", "title"), [("gpu=RX+7900+XTX", "with ROCm "), ("gpu=T4&require=onnxruntime-gpu", "onnxruntime-gpu 1.")]
)
def test_a_recipe_is_titled_by_what_it_installs(open_page, query, title):
    page = open_page()
    page.goto(f"/lookup?{query}")
    expect(page.locator(".recipe h3").first).to_contain_text(title)


@pytest.mark.parametrize(
    "query",
    [
        "gpu=GTX+1080&framework_version=2.6.0&cuda=12.6&cudnn=9.15",
        "gpu=RTX+4000&gpu=3090&framework_version=1.8.1%2Bcu111",
        "gpu=3090&framework_version=2.9.0%2Bcu128&cuda=12.6",
        "gpu=A100&package=vllm==0.8.5&package=torch==2.7.0&require=flash-attn",
    ],
)
def test_the_permanent_link_and_the_badge_keep_all_that_was_asked(open_page, server, query):
    def shown():
        return [page.locator(part).all_text_contents() for part in ("#answer", ".side", ".recipe")]

    page = open_page()
    page.goto(f"/lookup?{query}")
    before = shown()
    badge = server.http.get(page.locator(".links img").get_attribute("src")).text
    assert f": {page.locator('#answer .verdict').text_content()[1:]}</title>" in badge
    page.goto(page.locator(".links code").first.inner_text())
    assert shown() == before


@pytest.mark.parametrize("path", ["/lookup", "/matrix", "/"])
def test_a_wrong_field_keeps_the_other_choices(open_page, path):
    page = open_page(refusals=[422])
    page.goto(f"{path}?framework=tensorflow&os=windows&driver=newest")
    expect(page.get_by_role("alert")).to_contain_text("Driver should be")
    for name, value in {"framework": "tensorflow", "os": "windows", "driver": "newest"}.items():
        expect(page.locator(f"main [name={name}]")).to_have_value(value)


def test_a_gpu_page_says_why_a_framework_has_no_recipe(open_page):
    page = open_page()
    page.goto("/gpus/GeForce RTX 5090")
    for name in ("PyTorch", "TensorFlow", "JAX"):
        section = page.locator("section", has=page.get_by_role("heading", name=name, exact=True))
        assert len(section.inner_text()) > 80, name


def test_the_matrix_keeps_its_headings_on_a_phone(open_page):
    page = open_page(viewport={"width": 375, "height": 667})
    page.goto("/matrix")
    cell = page.locator("tbody tr").last.locator("td").last
    cell.scroll_into_view_if_needed()
    page.locator(".scroll").scroll_into_view_if_needed()
    for part in (cell, page.locator("thead th").last, page.locator("tbody th").last):
        expect(part).to_be_in_viewport(ratio=0.9)


def test_the_matrix_is_one_stop_by_keyboard(open_page):
    page = open_page()
    page.goto("/matrix")
    page.get_by_role("link", name="Skip the matrix").focus()
    for key in ("Tab", "ArrowDown", "ArrowRight", "ArrowRight"):
        page.keyboard.press(key)
    expect(page.locator("tbody tr").nth(1).locator("td a").nth(2)).to_be_focused()
    page.keyboard.press("Tab")
    expect(page.locator(".matrix :focus")).to_have_count(0)


def test_one_box_searches_everything(open_page):
    page = open_page()
    page.goto("/method")
    for words, found in [("no kernel image", "#errors"), ("a100", "#gpus"), ("torch 2.6", "#versions")]:
        page.get_by_role("searchbox").fill(words)
        page.get_by_role("searchbox").press("Enter")
        expect(page.get_by_role("searchbox")).to_have_value(words)
        page.locator(f"{found} a").first.click()
    expect(page.get_by_role("heading", level=1)).to_have_text("PyTorch 2.6.0")
