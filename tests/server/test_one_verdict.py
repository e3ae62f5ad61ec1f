"""Whatever the crowd, every surface gives a combination one verdict, and a group's link opens exactly its rows."""

import csv
import html
import io
import re
from random import Random

import pytest

from gpucombo_server.engine.browse.matrix import matrix
from gpucombo_server.engine.model.combination import GROUP_PARTS
from gpucombo_server.evidence.figures import Combo
from gpucombo_server.services.reports.importing import load_starter_set
from gpucombo_server.web.wording import VERDICTS, combo_query
from tests.server.samples import K80, MEMORY_ERROR, OLDER_BUILD, crash, failing, passing, probing
from tests.server.site import counts

NVIDIA = [
    {"name": "NVIDIA A100-SXM4-40GB"},
    {"name": "NVIDIA A100 80GB PCIe"},
    {"name": "NVIDIA GeForce RTX 3090"},
    {"name": "Frobnicator 9000", "compute_capability": "8.6"},
    {"name": "Frobnicator 9000"},
]
DRIVERS = ["550.54.15", "550.90.07", "550.54.15", "535.104.05", "470.182.03", None]
BUILDS = [
    {"framework": "pytorch", "framework_version": "2.4.0", "cuda": "12.1"},
    {"framework": "pytorch", "framework_version": "2.4.0", "cuda": "12.1", "cudnn": "9.2.0"},
    {"framework": "pytorch", "framework_version": "1.10.1", "cuda": "10.2"},
    {"framework": "pytorch", "framework_version": "2.4.0+cpu"},
    {"framework": "jax", "framework_version": "0.6.2", "cuda": "12.9"},
    {"framework": "jax", "framework_version": "0.6.2", "cuda": "12.8"},
    {"framework": "pytorch"},
]
AMD = {"gpus": [{"name": "AMD Radeon RX 7900 XTX", "gfx": "gfx1100"}], "framework": "pytorch", "os": "linux"}
ROCM = [AMD | {"framework_version": version} for version in ("2.5.1+rocm6.2", "2.5.1+rocm6.1")]
UNLISTED_AMD = ROCM[0] | {"gpus": [{"gfx": "gfx1100"}]}
KINDS = [passing, failing, crash, lambda machine: failing(machine, MEMORY_ERROR)]
BADGE = r'src="[^"]*?(/badge\.svg[^"]+)"'
WORDS = {look.word: verdict for verdict, look in VERDICTS.items()}


def fill(site, seed):
    """Each build has its own luck, and its reports are spread over near neighbours, so that verdicts get borrowed."""
    chance = Random(seed)
    for build in BUILDS:
        luck = chance.choice([(12, 0, 0, 1), (0, 12, 1, 1), (3, 3, 1, 1)])
        gpus = chance.sample(NVIDIA, 2)
        for _ in range(11):
            machine = build | {"gpus": [chance.choice(gpus)], "driver": chance.choice(DRIVERS)}
            system = {"os": chance.choice(["linux", "linux", None])}
            site.upload(chance.randrange(40), chance.choices(KINDS, luck)[0](machine | system))
    for machine in [*ROCM, UNLISTED_AMD]:
        for _ in range(chance.randrange(1, 5)):
            site.upload(chance.randrange(40), chance.choice(KINDS[:2])(machine))


def rows_at(site, address):
    """The verdicts by key on a page of the list and on those after it."""
    page = site.http.get(html.unescape(address)).raise_for_status().text
    rows = dict(re.findall(r'<th scope="row"><a href="/combos/([^"]+)">.*?class="verdict (\w+)"', page, re.DOTALL))
    return rows | (rows_at(site, more[1]) if (more := re.search(r'rel="next" href="([^"]+)"', page)) else {})


def badge_says(site, address):
    return WORDS[re.search(r'aria-label="[^"]*: ([^":]+)"', site.http.get(address).text)[1]]


@pytest.mark.parametrize("seed", [0, *[pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 3)]])
@pytest.mark.slow
def test_every_surface_agrees(site, engine, seed):
    fill(site, seed)
    listed = {combo["key"]: combo for combo in site.combos(limit=500)}
    verdicts = {key: combo["verdict"] for key, combo in listed.items()}
    assert {combo["basis"] for combo in listed.values()} >= {"catalog", "similar"}
    assert rows_at(site, "/?show=all") == verdicts
    assert {combo["key"]: combo["verdict"] for combo in site.get("aggregates.json")["items"]} == verdicts
    download = csv.DictReader(io.StringIO(site.http.get("/api/v1/aggregates.csv").text))
    assert {row["key"]: row["verdict"] for row in download} == verdicts

    for key, combo in listed.items():
        page = site.http.get(f"/combos/{key}").text
        said = {"page": re.search(r'class="banner (\w+)"', page)[1], "API": site.get(f"combos/{key}")["verdict"]}
        if combo["gpu"]:
            badge = re.search(BADGE, page)  # None is offered where there is no verdict to show.
            said["badge"] = badge_says(site, html.unescape(badge[1])) if badge else "unknown"
            answer = site.get("lookup", **{name: value for name, value in combo_query(Combo(**combo)).items() if value})
            said["lookup"] = answer["verdict"]
            assert answer["basis"] == combo["basis"], key
        assert said == dict.fromkeys(said, combo["verdict"]), key

    for framework, driver in [("pytorch", None), ("pytorch", "550.54.15"), ("jax", None), ("jax", "550")]:
        shown = site.services.listings.overlaid(matrix(engine, framework, "linux", driver, None, whole=True))
        cells = ((build, *own) for build, row in shown.rows for own in zip(shown.columns, row, strict=True))
        for build, column, cell in cells:
            if build.version in ("2.4.0", "1.10.1", "0.6.2") and column.capability in ("8.0", "8.6", "3.7"):
                query = {"framework": framework, "framework_version": build.version, "cuda": build.cuda, "os": "linux"}
                assert site.get("lookup", gpu=column.capability, driver=driver, **query)["verdict"] == cell.verdict


@pytest.mark.slow
def test_the_surfaces_agree_on_the_real_reports_of_the_starter_set(one_site):
    load_starter_set(one_site.services)
    said = {}
    for combo in one_site.combos(limit=500):
        # Where a lookup would fill a gap, or there is no verdict, the page has no badge.
        if badge := re.search(BADGE, one_site.http.get(f"/combos/{combo['key']}").text):
            said[combo["key"]] = combo["verdict"], badge_says(one_site, html.unescape(badge[1]))
    assert len(said) > 50
    assert {key: verdicts for key, verdicts in said.items() if len(set(verdicts)) > 1} == {}


@pytest.mark.slow
def test_a_groups_link_opens_exactly_its_rows(site):
    fill(site, 0)
    for narrowed in ("", "&framework=pytorch&driver=550", "&gpu=a100&framework_version=2.4&cuda=12"):
        combos = site.http.get(f"/api/v1/combos?limit=500{narrowed}").json()["items"]
        for by, parts in GROUP_PARTS.items():
            groups = site.http.get(f"/api/v1/combos?group_by={by}{narrowed}").json()["items"]
            page = site.http.get(f"/?show=all&group_by={by}{narrowed}").text
            links = re.findall(r'<th scope="row"><a href="([^"]+)">', page)
            opened = [set(rows_at(site, link)) for link in links]
            assert opened == [{c["key"] for c in combos if all(c[p] == g[p] for p in parts)} for g in groups]
            assert sum(map(len, opened)) == len(combos)


@pytest.mark.parametrize(
    "error",
    [
        "RuntimeError: CUDA error: no kernel image is available for execution on the device",
        "RuntimeError: cuDNN error: CUDNN_STATUS_NOT_SUPPORTED. This error may appear if you passed in a "
        "non-contiguous input.",
        "RuntimeError: CUDA error: device-side assert triggered",
    ],
)
def test_a_probes_failure_is_never_the_users_code_or_an_extension(one_site, error):
    for who in range(3):
        one_site.upload(who, failing(K80 | {"packages": {"xformers": "0.0.16"}} if who else K80, error))
    [combo] = one_site.combos()
    assert (combo["verdict"], counts(combo)) == ("fails", (0, 3, 0))


def test_jax_reports_reach_their_build(one_site, engine):
    machine = BUILDS[4] | {"gpus": NVIDIA[:1], "driver": "575.57.08", "os": "linux"}
    for who, cuda in enumerate(("12.9", "12.9", "12.8")):
        one_site.upload(who, passing(machine | {"cuda": cuda}))
    assert "_jax_0.6.2_12.9_" in one_site.combos(sort="passes")[0]["key"]
    for cuda in ("12", "12.9", None):
        answer = one_site.lookup(machine, cuda=cuda)
        assert (answer["verdict"], answer["recipes"][0]["standing"]) == ("works", "confirmed")
    shown = one_site.services.listings.overlaid(matrix(engine, "jax", "linux", None, None, whole=True))
    assert [(build.key, cell.probed) for build, row in shown.rows for cell in row if cell.verdict == "works"] == [
        (("0.6.2", "12"), 3)
    ]


def test_rocm_reports_are_counted_by_rocm_version(one_site):
    for who in range(3):
        one_site.upload(who, passing(ROCM[0]))
        one_site.upload(who, failing(ROCM[1], "RuntimeError: HIP error: frobnication failed"))
    groups = [(group["label"], group["verdict"]) for group in one_site.combos(group_by="cuda")]
    assert groups == [("ROCm 6.1", "fails"), ("ROCm 6.2", "works")]
    assert [len(one_site.combos(cuda=cuda)) for cuda in ("rocm", "ROCm 6", "rocm6.2", "6")] == [2, 2, 1, 0]
    recipe = one_site.lookup(ROCM[1])["recipes"][0]
    assert (recipe["cuda"], recipe["standing"]) == ("rocm6.2", "confirmed")


def test_a_working_build_is_found_across_drivers(one_site):
    for who, driver in enumerate(("470.182.03", "470.141.03", "460.91.03")):
        one_site.upload(who, failing())
        one_site.upload(who, passing(K80 | OLDER_BUILD | {"driver": driver}))
    [build] = one_site.get(f"combos/{one_site.combos()[0]['key']}")["working_builds"]
    assert (build["label"], build["passed"], build["same_driver_branch"]) == ("PyTorch 1.10.1 with CUDA 10.2", 3, False)


def test_a_packages_page_agrees_with_the_lookup(one_site):
    for who in range(3):
        one_site.upload(who, probing("xformers==0.0.27.post2", "RuntimeError: frobnication failed"))
    page = one_site.http.get("/packages/xformers?framework_version=2.4").text
    cells = re.findall(r'<td><a class="(\w+)"[^>]* href="/lookup\?([^"#]+)', page)
    for verdict, query in cells:
        assert one_site.http.get(f"/api/v1/lookup?{html.unescape(query)}").json()["verdict"] == verdict
    assert {verdict for verdict, _ in cells} >= {"fails", "expected_to_work"}
    assert re.search(r'class="fails"[^>]*gpu=8\.9[^>]*>.*?<small>3</small>', page)
