"""Uploads, shared pastes and imports keep the facts and the error lines, and `rescrub` does so to stored ones."""

import json
import re

import pytest
from sqlalchemy import select, update

from gpucombo.probe.error_lines import error_lines
from gpucombo.probe.error_words import ERROR_WORDS
from gpucombo.probe.private_words import is_public, public_gpu_name
from gpucombo.probe.table_words import TABLE_WORDS
from gpucombo.probe.wire import sanitise
from gpucombo_server.cli import main
from gpucombo_server.engine.diagnosis.matcher import Matcher
from gpucombo_server.engine.model.crowd import Crowd
from gpucombo_server.engine.readers.paste import Paste
from gpucombo_server.engine.readers.paste.format import load_formats
from gpucombo_server.engine.schemas.report import Observation
from gpucombo_server.services.callers import Origin
from gpucombo_server.services.reports import bug_reports, importing
from gpucombo_server.services.reports.scrubbing import scrubbed, shareable
from gpucombo_server.store import tables
from tests.server.samples import CUDNN_ERROR, failing

LOG = f"""Loading the scans of Ada Okafor
GPU 0: Tesla K80
Nvidia driver version: 470.182.03
PyTorch version: 1.12.0+cu113
zeus: {CUDNN_ERROR}
"""


def payloads(site):
    query = select(tables.reports.c.payload).order_by(tables.reports.c.seq)
    return site.services.database.read(lambda connection: list(connection.scalars(query)))


def store_all_three_ways(site):
    report = failing(error=LOG, probe_error=LOG)
    site.upload("ann", report)
    site.call(site.services.sharing.share, LOG, Origin(None, "x"))
    found = bug_reports.find(json.dumps([{"url": "https://example.org/1", "body": LOG}]), "issues.json")
    assert [taken.outcome for taken in importing.import_reports(site.services, found)] == ["imported"]
    return report


def test_every_way_in_keeps_the_error_and_the_facts_and_no_more(one_site):
    store_all_three_ways(one_site)
    for payload in payloads(one_site):
        assert all(text in payload for text in ("CUDNN_STATUS_EXECUTION_FAILED", "470.182.03", "K80"))
        assert not any(text in payload for text in ("Okafor", "zeus", "Loading"))


def test_the_preview_is_what_is_stored(one_site):
    sharing = one_site.services.sharing
    preview = one_site.call(sharing.preview, LOG)
    for text in (LOG, preview.replace("\n", "\r\n")):
        one_site.call(sharing.share, text, Origin(None, "x"))
    assert [json.loads(payload)["text"] for payload in payloads(one_site)] == [preview] * 2
    assert [combo["evidence"]["shared"] for combo in one_site.combos()] == [2]


def test_facts_that_stood_only_in_a_dropped_line_are_kept(engine):
    fingerprint = scrubbed(engine, Observation(error=LOG)).fingerprint
    assert (fingerprint.driver, fingerprint.cuda) == ("470.182.03", "11.3")


def test_lines_that_an_earlier_client_kept_are_stored_alike_whichever_side_takes_out_their_words(engine):
    earlier = "RuntimeError: CUDA error on a 3090 with driver 470"
    assert scrubbed(engine, Observation(error=earlier)) == scrubbed(engine, Observation(error=error_lines(earlier)))


# These are told by lines of progress or of source code, which are never stored.
NOT_STORED = {"ended-while-loading", "flash-attention-asserted"}


def test_every_known_error_is_still_known_once_it_is_stored(engine):
    """If this fails for a new signature, gpucombo/probe/error_lines.py or error_words.py lacks one of its words."""

    def signatures(text):
        return [cause.signature for cause in engine.answer(engine.analyse_paste(text), Crowd()).causes][:1]

    lost = {}
    for name, signature in engine.table.signatures.items():
        stored = shareable(engine, f"step 1\n{signature.example}\nbye")
        if not signature.harmless and signatures(stored) != signatures(signature.example):
            lost[name] = stored
    lost.pop("power-loss", None)  # Only a person can tell of it, and prose is never stored.
    assert lost.keys() == NOT_STORED


def test_every_example_gives_the_same_details_and_group_once_it_is_stored(engine):
    matcher = Matcher(engine.table.signatures.values())

    def found(text, name):
        return [(hit.group_name, hit.groups) for hit in matcher.hits(Paste.of(text)) if hit.signature.name == name]

    changed = {
        name: error_lines(signature.example)
        for name, signature in engine.table.signatures.items()
        if found(error_lines(signature.example), name) != found(signature.example, name)
    }
    assert changed.keys() == NOT_STORED


def test_the_client_has_the_words_of_the_tables_phrases(engine):
    phrases = [
        phrase
        for owner in (*engine.table.signatures.values(), *engine.table.clues.values())
        for phrase in owner.phrases
    ]
    phrases += [marker for form in load_formats() for marker in form.markers]
    # A phrase may end inside a version, as libglib-2 does.
    assert [phrase for phrase in phrases if not (is_public(phrase) or is_public(f"{phrase}.0"))] == []


def test_the_words_of_every_pattern_are_public(engine):
    """A pattern may spell only a part of a word, as `recogni\\w+` does. The missing ones go in error_words.py."""
    patterns = [signature.pattern or "" for signature in engine.table.signatures.values()]
    patterns += [rule.pattern for form in load_formats() for rule in form.read]
    literal = re.sub(r"\\.|\(\?P<\w+>|\[[^\]]*\]", " ", " ".join(patterns))
    listed = " ".join(ERROR_WORDS | TABLE_WORDS)
    assert {word for word in re.findall(r"[^\W\d_]+", literal) if not is_public(word) and word not in listed} == set()


def test_unknown_errors_are_grouped_by_their_public_words(engine):
    def group(error):
        return engine.analyse(engine.read.report(scrubbed(engine, Observation(error=error)))).failures[0].signature

    same = {group(f"RuntimeError: the queue of {who} is closed") for who in ("zeus", "Ada Okafor", "山田太郎")}
    assert len(same) == 1
    assert group("RuntimeError: the queue of zeus is full") not in same


def test_private_build_tags_are_not_stored_and_an_old_report_with_them_is_still_a_repeat(one_site):
    report = failing(error=f"{CUDNN_ERROR} in xformers 0.0.22+okafor for zeus")
    report["fingerprint"] = report["fingerprint"] | {
        "packages": {"xformers": "0.0.22+okafor.cu118"},
        "pins": {"xformers": ["torch==1.12.0+okafor"]},
        "libraries": [{"name": "libcudnn.so.8", "version": "8.3+okafor"}],
    }
    one_site.upload("ann", report)
    (payload,) = payloads(one_site)
    assert "okafor" not in payload
    assert all(text in payload for text in ("0.0.22+local.cu118", "torch==1.12.0+local"))

    with one_site.services.database.transaction() as connection:
        connection.execute(update(tables.reports).values(payload=json.dumps(report)))
    one_site.upload("ann", report, expect=200)
    one_site.upload("ann", sanitise(report), expect=200)


@pytest.mark.parametrize("dry_run", [True, False])
@pytest.mark.slow
def test_rescrub_changes_stored_reports_only_when_asked_and_a_repeat_is_still_known(site, capsys, dry_run):
    report = store_all_three_ways(site)
    clean, figures = payloads(site), site.combos()
    old = [json.dumps(report), json.dumps({"text": LOG}), json.dumps(json.loads(clean[2]) | {"error": LOG})]
    with site.services.database.transaction() as connection:
        for new, payload in zip(clean, old, strict=True):
            connection.execute(update(tables.reports).where(tables.reports.c.payload == new).values(payload=payload))

    assert main(["rescrub", "--database", site.url, *(["--dry-run"] if dry_run else [])]) == 0

    assert "Of 3 reports, 3 " in capsys.readouterr().out
    assert list(map(json.loads, payloads(site))) == list(map(json.loads, old if dry_run else clean))
    assert site.combos() == figures
    site.upload("ann", report, expect=200)
    site.upload("ann", report | {"error": error_lines(LOG)}, expect=200)
    site.upload("ann", report | {"error": "KeyError: 3"}, expect=409)


@pytest.mark.parametrize("name", ["Ada Okafor", "okafor 555 0134", "Tesla K80 of Okafor", "山田太郎 RTX 3090"])
def test_free_text_in_place_of_a_gpus_name_is_not_stored(engine, name):
    paste = f"{name} with CUDA capability sm_86 is not compatible with the current PyTorch installation."
    report = scrubbed(engine, Observation.model_validate({"fingerprint": {"gpus": [{"name": name}]}}))
    for stored in (shareable(engine, f"GPU 0: {name} (UUID: 1)\n{paste}"), report.model_dump_json()):
        assert not re.search("(?i)ada|okafor|0134|山田", stored)


def test_real_names_of_gpus_are_stored_whole(engine):
    names = [gpu.name for gpu in (*engine.catalog.gpus, *engine.catalog.amd_gpus)]
    names += ["NVIDIA GeForce RTX 7090 Ti", "NVIDIA A100-SXM4-40GB MIG 1g.5gb", "GeForce GTX 1650 with Max-Q Design"]
    assert [name for name in names if public_gpu_name(name) != name] == []
