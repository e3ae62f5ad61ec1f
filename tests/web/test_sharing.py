"""What the preview shows is what is stored, once, and a deleted paste stays deleted."""

import json
import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.server.samples import CUDNN_ERROR, K80, failing
from tests.web.conftest import until
from tests.web.test_answering import NO_KERNEL, heading
from tests.web.test_browser import A100, paste, serious_violations

pytestmark = pytest.mark.slow

with_and_without_javascript = pytest.mark.parametrize("javascript", [True, False])


@pytest.fixture
def stored(server):
    """Reads the shared pastes from the database, and expects a test to leave none."""

    def read():
        with closing(sqlite3.connect(server.log.with_name("site.db"))) as database:
            rows = database.execute("SELECT payload FROM reports WHERE source = 'shared'").fetchall()
        return [json.loads(json.loads(payload)["text"]) for (payload,) in rows]

    yield read
    assert read() == []


def review(page, text):
    paste(page, text)
    page.get_by_text("Review and share this paste").click()


def share_button(page):
    return page.get_by_role("button", name="Share the ticked lines")


def lines(page):
    return page.locator(".preview samp").all_text_contents()


def delete(page):
    page.get_by_role("button", name="Delete it now").click()
    expect(heading(page)).to_have_text("The paste is deleted.")


def go_back_to_the_preview(page):
    page.go_back()
    if not share_button(page).is_visible():
        page.get_by_text("Review and share this paste").click()


@with_and_without_javascript
def test_a_token_deletes_its_paste_and_reaches_no_address_or_log(open_page, server, stored, javascript):
    page, addresses = open_page(java_script_enabled=javascript), []
    page.on("request", lambda request: addresses.append(request.url))
    review(page, f'File "/home/dana/secret/train.py", line 3\n{A100}')
    assert stored() == []
    share_button(page).click()
    token = page.locator(".copyable code").inner_text()
    until(lambda: server.http.get("/api/v1/totals").json()["shared"] == 1)
    assert "dana" not in str(stored())
    addresses += [link.get_attribute("href") for link in page.get_by_role("link").all()]
    page.get_by_role("link", name="delete the paste later").click()
    page.get_by_label("The token").fill(token)
    page.get_by_role("button", name="Delete").click()
    expect(heading(page)).to_have_text("The paste is deleted.")
    until(lambda: server.http.get("/api/v1/totals").json()["shared"] == 0)
    assert token not in " ".join(addresses) + server.log.read_text()


@with_and_without_javascript
def test_a_double_click_a_reload_and_back_store_one_copy(open_page, stored, javascript):
    page = open_page(refusals=[409], java_script_enabled=javascript)
    review(page, A100)
    share_button(page).dblclick()
    expect(heading(page)).to_contain_text("Thank you")
    token, first = page.locator(".copyable code").inner_text(), stored()
    page.reload()
    expect(heading(page)).to_contain_text("Thank you")
    go_back_to_the_preview(page)
    page.get_by_role("checkbox", name="python 3.8").uncheck()
    share_button(page).click()
    expect(page.get_by_role("alert")).to_contain_text("new choice of lines was not stored")
    expect(page.locator(".copyable code")).to_have_text(token)
    assert "3.8" in lines(page)
    assert len(first) == 1
    assert stored() == first
    delete(page)


@with_and_without_javascript
def test_neither_a_reload_nor_back_brings_back_a_deleted_paste(open_page, stored, javascript):
    page = open_page(refusals=[410], java_script_enabled=javascript)
    review(page, A100)
    share_button(page).click()
    delete(page)
    page.go_back()
    assert page.reload().status == 410
    expect(heading(page)).to_have_text("The paste is deleted.")
    go_back_to_the_preview(page)
    share_button(page).click()
    expect(heading(page)).to_have_text("The paste is deleted.")
    assert stored() == []


@with_and_without_javascript
def test_unticking_lines_drops_only_those(open_page, stored, javascript):
    page = open_page(java_script_enabled=javascript)
    report = failing(K80 | {"packages": {"torch": "1.12.0", "numpy": "1.21.0"}}, error=f"{NO_KERNEL}\n{CUDNN_ERROR}")
    review(page, json.dumps(report))
    expected, shown = json.loads(page.locator("#share [name=paste]").input_value()), lines(page)
    for name in ("package numpy 1.21.0", f"error {NO_KERNEL}"):
        page.get_by_role("checkbox", name=name).uncheck()
    share_button(page).click()
    expect(heading(page)).to_contain_text("Thank you")
    del expected["fingerprint"]["packages"]["numpy"]
    assert stored() == [expected | {"error": CUDNN_ERROR}]
    assert lines(page) == [line for line in shown if line not in ("numpy 1.21.0", NO_KERNEL)]
    delete(page)


@pytest.mark.parametrize("width", [1280, 375])
def test_all_that_is_stored_is_visible(open_page, stored, width):
    clipped = """[...document.querySelectorAll('html, .preview, .preview *')]
        .filter(node => node.scrollWidth > node.clientWidth || node.matches('.preview, samp') &&
            node.scrollHeight > node.clientHeight + 1).map(node => node.outerHTML.slice(0, 80))"""
    page = open_page(viewport={"width": width, "height": 800})
    review(page, f"{A100}\n{NO_KERNEL}")
    shown = page.locator(".preview").inner_text()
    assert (page.evaluate(clipped), serious_violations(page)) == ([], [])
    share_button(page).click()
    expect(heading(page)).to_contain_text("Thank you")
    assert (page.evaluate(clipped), serious_violations(page)) == ([], [])
    [report] = stored()
    facts = [report["fingerprint"][name] for name in ("driver", "python", "cudnn")]
    assert NO_KERNEL in report["error"]
    assert all(text in shown for text in [*report["error"].split("\n"), *facts, *report["fingerprint"]["packages"]])
    delete(page)


def test_a_refusal_keeps_the_ticks_and_the_form_can_still_be_shared(open_page, stored):
    page = open_page(refusals=[422])
    review(page, f"RTX 3090\n{NO_KERNEL}")
    gpu = page.get_by_role("checkbox", name="GPU")
    gpu.uncheck()
    share_button(page).click()
    expect(page.get_by_role("alert")).to_contain_text("names no GPU, driver or build")
    expect(gpu).not_to_be_checked()
    gpu.check()
    share_button(page).click()
    expect(heading(page)).to_contain_text("Thank you")
    assert len(stored()) == 1
    delete(page)


@pytest.mark.parametrize("text", [A100, json.dumps(failing()), "", "{", '{"fingerprint": {}, "error": null}'])
def test_a_text_that_was_not_previewed_is_not_stored(server, stored, text):
    response = server.http.post("/share", data={"paste": text, "line": ["0", "1", "2", "x", "9" * 5000]})
    assert response.status_code == 422
    assert stored() == []
