"""What people do with the forms and the lists, in a browser."""

import re

import pytest
from playwright.sync_api import expect

from tests.engine.test_additions import FIRST, NEW, OUT_OF_MEMORY
from tests.web.test_browser import paste

pytestmark = pytest.mark.slow
PHONE = {"viewport": {"width": 375, "height": 700}}


def file(name, text):
    return {"name": name, "mimeType": "text/plain", "buffer": text.encode()}


def test_adding_the_new_state_gives_its_answer(open_page):
    page = open_page()
    paste(page, FIRST)
    expect(page.get_by_role("heading", level=1)).to_contain_text("too new")
    page.get_by_label("What to add").fill(f"{NEW}\n{OUT_OF_MEMORY}")
    page.get_by_role("button", name="Add and diagnose").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("ran out of memory")
    expect(page.get_by_text("What was added is taken as the present state").first).to_be_visible()
    expect(page.locator("#answer")).not_to_contain_text("Expected to work")
    page.get_by_text("Review and share this paste").click()
    expect(page.locator(".preview")).not_to_contain_text("no kernel image")


def test_the_next_lookup_may_be_of_another_framework(open_page):
    page = open_page()
    page.goto("/lookup?gpu=3090&package=torch==2.4.1")
    page.get_by_label("Installed packages").fill("tensorflow==2.3.0")
    page.get_by_role("button", name="Check").click()
    expect(page.locator("#answer")).to_contain_text("TensorFlow")


@pytest.mark.parametrize(
    "around",
    [
        "(venv) alice@box:~/work$ pip list\n{}\n(venv) alice@box:~/work$ ",
        "PS C:\\work> python -m pip list\n{}\n\n[notice] A new release of pip is available: 24.0 -> 25.1\nPS C:\\work>",
        "WARNING: Ignoring invalid distribution ~orch (/opt/lib)\n{}\nWARNING: You are using pip version 21.1; however",
        "Using Python 3.12.3 environment at: .venv\n{}",
    ],
)
def test_a_lookup_takes_a_list_with_what_surrounds_it(server, around):
    listed = "Package  Version\n-------- -------\nacme-secret 1.0\ncertifi  2025.1.31\nsix  1.17.0\ntorch  2.6.0+cu124"
    page = server.http.get("/lookup", params={"gpu": "RTX 5090", "package": around.format(listed)})
    answer = page.text.partition('id="answer"')[2]
    assert page.status_code == 200
    assert "too new" in answer
    assert not re.search("acme|certifi|Not judged", answer)


def test_a_lookup_reads_the_version_in_a_wheels_address(server):
    frozen = "torch @ https://download.pytorch.org/whl/cu124/torch-2.6.0%2Bcu124-cp312-cp312-linux_x86_64.whl#sha256=ab"
    page = server.http.get("/lookup", params={"gpu": "RTX 5090", "package": frozen})
    assert "PyTorch 2.6.0 with CUDA 12.4 has kernels" in page.text


def test_a_link_names_no_unknown_package_and_still_gives_no_verdict_on_it(open_page):
    page = open_page()
    page.goto("/lookup?gpu=A100&package=torch==2.6.0&package=acme-kernels==1.0")
    expect(page.locator("#answer")).to_contain_text("Not judged: acme-kernels")
    link = page.get_by_role("link", name="This link").get_attribute("href")
    assert "acme" not in link
    page.goto(link)
    expect(page.locator("#answer")).to_contain_text("Not judged: unlisted")


def test_a_badge_names_the_driver_and_is_not_kept(server):
    badge = server.http.get("/badge.svg", params={"gpu": "T4", "driver": "470", "framework_version": "2.1.0+cu121"})
    assert re.search("driver 470.*Fails", badge.text)
    assert badge.headers["cache-control"] == "no-cache"


def test_a_plan_keeps_its_uploads_and_finds_what_they_include(open_page):
    page = open_page(**PHONE)
    page.goto("/plan")
    uploads = [file("requirements.txt", "-r requirements/base.txt\n"), file("base.txt", "torch==2.6.0\n")]
    page.locator("input[type=file][name=files]").set_input_files(uploads)
    for gpu, verdict in (("A100", "Expected to work"), ("RTX 5090", "Fails")):
        page.get_by_label("GPUs", exact=True).fill(gpu)
        page.get_by_role("button", name="Plan").click()
        expect(page.locator("#plan h2").first).to_contain_text(verdict)
    expect(page.get_by_role("heading", name=re.compile("Fix for .*RTX 5090"))).to_be_visible()
    expect(page.locator("#plan")).to_contain_text("In requirements/base.txt")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    page.get_by_label("base.txt").uncheck()
    page.get_by_role("button", name="Plan").click()
    expect(page.locator("#plan h2").first).to_contain_text("Unknown")


def test_a_plan_reads_both_files_of_one_name(server):
    files = [("files", ("requirements.txt", text)) for text in (b"torch==2.6.0", b"torch==2.8.0")]
    text = server.http.post("/plan", data={"gpu": "A100"}, files=files).text
    assert "torch 2.6.0" in text
    assert "torch 2.8.0" in text


@pytest.mark.parametrize("start", ["FROM ubuntu\nRUN", "from python:3.11\nrun", "FROM ubuntu AS base\n\n# x\nRUN"])
def test_a_plan_takes_a_dockerfile_however_it_starts(server, start):
    page = server.http.post("/plan", data={"gpu": "RTX 5090", "text": f"{start} pip install torch==2.6.0\n"})
    assert page.status_code == 200
    assert "torch 2.6.0" in page.text


def test_a_forms_error_is_on_a_phones_screen(open_page):
    page = open_page(refusals=[422], **PHONE)
    for path, button in (("/lookup", "Check"), ("/plan", "Plan"), ("/", "Apply")):
        page.goto(path)
        page.get_by_label("Driver", exact=True).fill("zebra")
        page.get_by_role("button", name=button, exact=True).click()
        expect(page.get_by_role("alert")).to_be_in_viewport()


def test_the_matrixs_first_column_hides_no_focused_cell(open_page):
    page = open_page(**PHONE)
    page.goto("/matrix")
    page.locator(".matrix td a").first.focus()
    for key in ["End", *["ArrowLeft"] * 12, "Home"]:
        page.keyboard.press(key)
        cell = page.locator(":focus").bounding_box()
        heading = page.locator("tr:has(:focus) th").bounding_box()
        assert heading["x"] + heading["width"] - 1 <= cell["x"] < 375


def test_the_list_has_a_total_and_a_way_back(open_page, server):
    page = open_page()
    page.goto("/")
    total = server.http.get("/api/v1/totals").json()["failing_combinations"]
    rows = []
    for first in (1, 26, 51):
        expect(page.locator(".pager")).to_contain_text(f"{first} to {first + 24} of {total}")
        rows.append(page.locator("tbody th a").evaluate_all("links => links.map(link => link.href)"))
        page.get_by_role("link", name="Next page").click()
    for shown in reversed(rows):
        page.get_by_role("link", name="Previous page").click()
        expect(page.locator("tbody th a").first).to_have_js_property("href", shown[0])


def test_the_package_filter_counts_what_the_overview_does(server):
    for share in server.http.get("/api/v1/overview").json()["packages"]:
        query = {"package": share["key"], "failing": True, "limit": 500}
        own = [combo["of_package"] for combo in server.http.get("/api/v1/combos", params=query).json()["items"]]
        # A report from a machine with two models of GPU stands in two rows.
        assert share["reports"] <= sum(each["imported"] for each in own) <= share["reports"] + 2, share


def test_a_combination_names_the_package_that_failed_and_installs_it(open_page, server):
    combos = server.http.get("/api/v1/combos", params={"package": "onnxruntime-gpu", "failing": True}).json()["items"]
    alone = [combo for combo in combos if next(iter(combo["package_errors"])) == "onnxruntime-gpu"]
    page = open_page()
    for combo in (next(c for c in alone if c["gpu"]), next(c for c in alone if not c["gpu"])):
        page.goto(f"/combos/{combo['key']}")
        expect(page.locator(".banner")).to_contain_text("What failed here is ONNX Runtime")
        if not combo["gpu"]:
            page.get_by_label("Your GPU").fill("RTX 3090")
        page.locator(".banner").get_by_text("What to install").last.click()
        expect(page.locator(".recipe").first).to_contain_text("onnxruntime-gpu==")
