"""While the database does not answer, the pages go on from the catalog and say so."""

import pytest
from playwright.sync_api import expect

from tests.server.postgres import Cluster
from tests.server.process import Server
from tests.web.test_browser import A100, paste

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server(needs_postgres, tmp_path_factory):
    log = tmp_path_factory.mktemp("away") / "log"
    with Cluster() as cluster, Server(cluster.new_database(), log, database_timeout=1) as running, cluster.frozen():
        yield running


def test_a_paste_is_answered(open_page):
    page = open_page()
    paste(page, A100)
    expect(page.locator(".recipe").first).to_contain_text("torch==1.8.1+cu111")
    expect(page.locator("main")).to_contain_text("rests on the catalog alone")
    expect(page.locator("main")).not_to_contain_text("None has reported")


@pytest.mark.parametrize(
    ("path", "part"),
    [
        ("/", "form.paste"),
        ("/matrix", ".matrix a.fails"),
        ("/gpus/Tesla T4", ".recipe"),
        ("/packages", ".index a"),
        ("/packages/xformers", ".matrix a.fails"),
        ("/errors", ".index a"),
        ("/errors/no-kernel-image", "details.other"),
    ],
)
def test_a_page_shows_the_catalog(open_page, path, part):
    page = open_page()
    page.goto(path)
    expect(page.locator(part).first).to_be_visible()
    expect(page.get_by_text("cannot be read just now")).to_have_count(1)
