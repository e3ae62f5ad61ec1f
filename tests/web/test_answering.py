"""An answer to a paste can be continued, come back to and linked."""

import json

import pytest
from playwright.sync_api import expect

from tests.server.samples import K80, failing
from tests.server.test_asking import SCREENSHOT
from tests.web.test_browser import A100, paste

pytestmark = pytest.mark.slow

OLD_DRIVER = """File "/home/zebra/train.py", line 3
RTX 3090, torch 2.1.0+cu121, python 3.10
RuntimeError: The NVIDIA driver on your system is too old (found version 11040). zebra"""
INSUFFICIENT = "RTX 3090, torch 2.1.0+cu121\nCUDA driver version is insufficient for CUDA runtime version zebra"
NO_KERNEL = "RuntimeError: CUDA error: no kernel image is available for execution on the device"


def file(name, content):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


def heading(page):
    return page.get_by_role("heading", level=1)


def clipboard(page):
    return page.evaluate("navigator.clipboard.readText()")


@pytest.mark.parametrize("javascript", [True, False])
def test_one_line_is_continued_on_the_same_page_and_back_keeps_each_answer(open_page, javascript):
    page = open_page(java_script_enabled=javascript)
    paste(page, NO_KERNEL)
    expect(page.locator("#add")).to_contain_text("surer with the GPU, the driver")
    expect(page.locator("#answer").get_by_role("link", name="Add it")).to_have_attribute("href", "#add")
    expect(page.locator("#share")).to_have_count(0)
    first = heading(page).inner_text()
    for more in ("RTX 5090", "torch 2.6.0+cu124"):
        page.get_by_label("What to add").fill(more)
        page.get_by_role("button", name="Add and diagnose").click()
        expect(page.locator(".side")).to_contain_text(more.split()[1].partition("+")[0])
    expect(heading(page)).to_contain_text("too new")
    expect(page.locator(".cause")).to_contain_text(NO_KERNEL)
    page.get_by_role("link", name="About this error").first.click()
    expect(page.get_by_role("button", name="Diagnose")).to_be_visible()
    page.go_back()
    expect(page.locator(".side")).to_contain_text("2.6.0")
    page.go_back()
    page.go_back()
    expect(heading(page)).to_have_text(first)


@pytest.mark.parametrize("text", [OLD_DRIVER, INSUFFICIENT, A100])
def test_the_link_gives_the_same_answer_without_the_text(open_page, text):
    def shown():
        return [page.locator(part).all_text_contents() for part in ("#answer", ".cause h2", ".steps", ".recipe")]

    page = open_page()
    paste(page, text)
    page.get_by_role("button", name="Copy the permanent link").click()
    before, link = shown(), clipboard(page)
    assert "Fails" in before[0][0]
    assert "zebra" not in link
    page.goto(link)
    assert shown() == before
    expect(page.locator(".links code").first).to_have_text(link)


def test_a_project_file_gets_no_link_that_would_answer_otherwise(open_page):
    page = open_page()
    paste(page, "RTX 5090\nFROM pytorch/pytorch:2.1.0-cuda12.1-cudnn8-runtime\nRUN pip install numpy")
    expect(page.locator(".links")).to_contain_text("This answer has no link")
    page.get_by_role("button", name="Copy as Markdown").click()
    assert "FROM pytorch/pytorch:" in clipboard(page)
    assert "/answer?" not in clipboard(page)


def test_a_paste_that_contradicts_itself_gets_no_link_that_would_hide_it(open_page):
    page = open_page()
    paste(page, f"{A100}\n| NVIDIA-SMI 580.95.05   Driver Version: 580.95.05   CUDA Version: 13.0 |")
    expect(page.locator(".links")).to_contain_text("This answer has no link")
    expect(page.get_by_role("listitem").filter(has_text="The paste disagrees on the driver")).to_be_visible()


def test_a_saved_report_is_continued_without_losing_its_facts(open_page):
    page = open_page()
    report = failing({name: value for name, value in K80.items() if name != "driver"})
    paste(page, json.dumps(report))
    page.get_by_label("What to add").fill("driver 470.182.03")
    page.get_by_role("button", name="Add and diagnose").click()
    expect(page.locator(".side .facts dd")).to_contain_text(["Tesla K80", "470.182.03", "PyTorch", "1.12.0"])
    expect(page.locator(".cause")).to_contain_text("CUDNN_STATUS")


def test_copy_as_markdown(open_page):
    page = open_page()
    paste(page, OLD_DRIVER)
    page.get_by_role("button", name="Copy as Markdown").click()
    markdown = clipboard(page)
    assert markdown.startswith(f"### BROKEN: {heading(page).inner_text()}")
    assert f"   ```\n   {page.locator('.recipe .panel:visible code').first.inner_text()}\n   ```" in markdown
    assert "/answer?" in markdown
    assert "zebra" not in markdown


def test_a_screenshot_is_refused_and_the_form_stays(open_page):
    page = open_page(refusals=[422])
    page.goto("/")
    page.get_by_label("Or drop logs").set_input_files(file("shot.png", SCREENSHOT))
    page.get_by_role("button", name="Diagnose").click()
    expect(page.get_by_role("alert")).to_contain_text("shot.png is an image, not text")
    expect(page.locator(".recipe")).to_have_count(0)
    page.get_by_label("Your error, log or environment").fill(A100)
    page.get_by_role("button", name="Diagnose").click()
    expect(heading(page)).to_contain_text("too new")


def test_several_files_are_read_and_named_and_do_not_outlast_back(open_page):
    page = open_page()
    page.goto("/")
    files = [file("crash.log", NO_KERNEL.encode()), file("env.txt", A100.encode("utf-16")), file("a.png", SCREENSHOT)]
    page.get_by_label("Or drop logs").set_input_files(files)
    expect(page.locator(".chosen")).to_contain_text("crash.log, env.txt, a.png")
    page.get_by_role("button", name="Diagnose").click()
    expect(heading(page)).to_contain_text("too new")
    expect(page.locator(".sources li")).to_contain_text(["crash.log 1 line", "env.txt", "a.png not read"])
    page.go_back()
    page.get_by_label("Your error, log or environment").fill(OLD_DRIVER)
    page.get_by_role("button", name="Diagnose").click()
    expect(page.locator(".sources li")).to_have_text(["The pasted text 3 lines"])


def test_error_names_do_not_break_in_mid_word(open_page):
    """A line may end only at a space or where the page allows it."""
    broken = """selector => [...document.querySelectorAll(selector)].flatMap(node => [...node.childNodes])
        .filter(text => text.nodeType === Node.TEXT_NODE)
        .flatMap(text => [...text.data.matchAll(/\\w+/g)].filter(word => {
            const range = new Range();
            range.setStart(text, word.index);
            range.setEnd(text, word.index + word[0].length);
            return new Set([...range.getClientRects()].filter(box => box.width).map(box => box.top)).size > 1;
        }).map(word => word[0]))"""
    page = open_page()
    for width in (375, 1180):
        page.set_viewport_size({"width": width, "height": 800})
        for path in ("/", "/errors", "/errors/cudnn-execution-failed"):
            page.goto(path)
            assert page.evaluate(broken, "h1, a[href^='/errors/']") == [], (path, width)
