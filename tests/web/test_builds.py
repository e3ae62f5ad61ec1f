"""The pages of releases and of CUDA, and the search that leads to them."""

import html
import re

import pytest


def read(server, path):
    page = server.http.get(path, follow_redirects=True, headers={"accept": "text/html"})
    assert page.status_code == 200, path
    return " ".join(html.unescape(re.sub(r"<[^>]+>", "", page.text.partition("<main")[2])).split())


def test_a_release_tells_what_each_build_takes_and_how_to_install_it(server):
    text = read(server, "/packages/torch/2.1.0")
    cu118 = text.partition("CUDA 11.8")[2].partition("ROCm")[0]
    assert "K80 (3.7)" in cu118
    assert "5090" not in cu118.partition("Known faults")[0]
    assert "Linux: 450.80.02 or newer" in cu118
    assert "3.8, 3.9, 3.10, 3.11" in cu118
    assert "pip install torch==2.1.0+cu118 " in cu118
    assert "Known faults of this release" in text


def test_a_release_shows_its_reports(server):
    assert "Tesla K80" in read(server, "/packages/torch/1.12.0").partition("Reported with this release")[2]


def test_a_cuda_tells_its_gpus_its_drivers_and_its_builds(server):
    text = read(server, "/cuda/11.8")
    assert "(9.0)" in text
    assert "(12.0)" not in text
    assert "pip install torch==2.7.1+cu118" in text


@pytest.mark.parametrize("path", ["/packages/torch/9.9", "/packages/torch/x", "/packages/zebra/1.0", "/cuda/7.77"])
def test_what_does_not_exist_is_not_found(server, path):
    assert server.http.get(path).status_code == 404


@pytest.mark.slow
def test_every_release_and_every_cuda_has_a_page(server, engine):
    for name, version in {(build.package.name, build.version) for build in engine.catalog.builds}:
        assert "Its builds" in read(server, f"/packages/{name}/{version}")
    for cuda in engine.catalog.cudas:
        assert "Frameworks that are built for it" in read(server, f"/cuda/{cuda}")


@pytest.mark.parametrize(("text", "link"), [("torch 2.1", "/packages/torch/2.1.2"), ("cu118", "/cuda/11.8")])
def test_a_search_leads_to_those_pages(server, text, link):
    assert f'href="{link}"' in server.http.get("/search", params={"q": text}).text


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("torch 2.1 3090", "install PyTorch 2.1.2"),
        ("5090 cuda 11.8", "too new"),
        ("t4 flash attention", "FlashAttention"),
    ],
)
def test_a_search_with_a_gpu_is_answered_on_its_page(server, text, says):
    page = server.http.get("/search", params={"q": text}).text
    assert says in page.partition('id="answer"')[2].partition("</section>")[0]


def test_a_package_page_takes_a_gpu_and_tells_of_compiling(server):
    text = read(server, "/packages/flash-attn?gpu=A100&framework_version=2.7")
    assert "Where no wheel fits, it can be compiled" in text
    assert re.search(r"pip install .*torch==2\.7\..*flash_attn", text)


def test_an_error_page_says_when_each_cause_applies_and_what_to_do(server):
    text = read(server, "/errors/cudnn-execution-failed")
    assert "Use a smaller batch size" in text
    assert "if a lookup of your GPU and versions says so too" in text


@pytest.mark.slow
def test_no_error_page_shows_an_unfilled_value(server, engine):
    for name in engine.table.signatures:
        text = read(server, f"/errors/{name}").partition("What it can mean")[2].partition("Which is yours?")[0]
        assert not re.search(r"\{[a-z_]+\}| 0 MiB|an unknown CUDA|\b(?:clue|rule|suspect):", text), name
