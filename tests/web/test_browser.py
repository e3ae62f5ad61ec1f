import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.engine.test_parsing import PASTES
from tests.server.samples import K80_KEY

pytestmark = pytest.mark.slow

A100 = PASTES["collect_env_conda"]
PAGES = [
    "/",
    "/?group_by=architecture",
    "/lookup",
    "/lookup?gpu=K80&driver=470.182.03&framework_version=1.12.0&cuda=cu113",
    "/matrix?driver=470&python=3.7",
    f"/combos/{K80_KEY}",
    "/gpus/Tesla K80",
    "/errors",
    "/errors/cudnn-execution-failed",
    "/search?q=cudnn",
    "/search?q=torch+2.1+3090",
    "/packages/torch/2.6.0",
    "/cuda/12.8",
    "/packages/flash-attn?gpu=A100",
    "/plan",
    "/lookup?gpu=A100&package=vllm==0.8.5&package=torch==2.7.0",
    "/method",
    "/docs",
    "/forget",
]


def paste(page, text):
    page.goto("/")
    page.get_by_label("Your error, log or environment").fill(text)
    page.get_by_role("button", name="Diagnose").click()


def serious_violations(page):
    violations = Axe().run(page).response["violations"]
    return [(v["id"], v["nodes"][0]["html"]) for v in violations if v["impact"] in ("serious", "critical")]


def test_paste_a_crash_and_copy_its_recipe(open_page):
    page = open_page()
    paste(page, A100)
    expect(page.get_by_role("heading", level=1)).to_contain_text("keep PyTorch 1.8.1 and take its CUDA 11.1 build")
    recipe = page.locator(".recipe").first
    expect(recipe.get_by_role("radio", name="conda")).to_be_checked()
    recipe.get_by_role("radio", name="conda").press("ArrowRight")
    recipe.get_by_role("button", name="Copy the pip command").click()
    expect(recipe.get_by_text("Copied")).to_be_visible()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied.startswith("conda remove --force -y pytorch\npip install torch==1.8.1+cu111 ")


def test_drop_a_log_saved_by_powershell(open_page):
    page = open_page()
    page.goto("/")
    dropped = page.evaluate_handle(
        "bytes => { const d = new DataTransfer(); d.items.add(new File([new Uint8Array(bytes)], 'a.log')); return d }",
        list(A100.encode("utf-16")),
    )
    page.dispatch_event("form.paste", "drop", {"dataTransfer": dropped})
    expect(page.get_by_role("heading", level=1)).to_contain_text("too new")


def test_filter_and_group_the_list(open_page):
    page = open_page()
    page.goto("/")
    page.get_by_role("textbox", name="GPU").fill("k80")
    page.get_by_role("button", name="Apply").click()
    expect(page).to_have_url(re.compile(r"\?gpu=k80&show=failing&sort=failures#list$"))
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page.locator("tbody tr")).to_contain_text(["Fails"])
    page.goto("/?group_by=architecture")
    page.get_by_role("link", name="Kepler").click()
    page.get_by_role("row").filter(has_text="Fails").get_by_role("link", name="Tesla K80").click()
    expect(page.get_by_role("heading", name="The nearest combinations that work")).to_be_visible()


@pytest.mark.parametrize(
    ("build", "says"),
    [("1.12.0 with CUDA 11.3", "Fails"), ("1.10.1 with CUDA 10.2", "Works"), ("1.3.0 with CUDA 9.2", "Expected")],
)
@pytest.mark.parametrize("driver", ["", "470"])
def test_a_matrix_cell_opens_an_answer_that_agrees_with_it(open_page, build, says, driver):
    page = open_page()
    page.goto(f"/matrix?whole=1&python=3.7&driver={driver}")
    cell = page.get_by_title(f"K80, PyTorch {build}:")
    expect(cell).to_contain_text(says)
    cell.click()
    expect(page.locator("#answer .verdict")).to_contain_text(says)


def test_the_installer_tabs_work_without_javascript(open_page):
    page = open_page(java_script_enabled=False)
    page.goto("/lookup?gpu=3090&framework_version=2.1.0")
    recipe = page.locator(".recipe").first
    recipe.get_by_text("uv", exact=True).click()
    expect(recipe.locator(".panel:visible")).to_contain_text("uv pip install torch==2.1.0+cu121")
    expect(page.locator("button.copy:visible")).to_have_count(0)


@pytest.mark.slow
@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (375, "dark")])
def test_every_page_is_accessible_and_fits(open_page, width, scheme):
    page = open_page(viewport={"width": width, "height": 800}, color_scheme=scheme)
    for path in [None, *PAGES]:
        page.goto(path) if path else paste(page, A100)
        page.wait_for_load_state()
        assert serious_violations(page) == [], path
        assert page.evaluate("document.documentElement.scrollWidth") <= width, path
