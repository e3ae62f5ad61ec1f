from itertools import permutations

import pytest

from gpucombo_server.engine.browse.search import Found, search


@pytest.mark.slow
def test_every_error_is_found_by_its_message_and_its_title(engine):
    for signature in engine.table.signatures.values():
        for text in () if signature.catch_all else (signature.example, signature.title):
            assert signature in search(engine, text).errors, text


def test_a_message_is_found_with_other_numbers(engine):
    assert search(engine, "sm_103 is not compatible").errors


@pytest.mark.slow
def test_every_gpu_is_found_by_its_name(engine):
    for gpu in engine.catalog.gpus:
        assert gpu in search(engine, f"NVIDIA {gpu.name}").gpus, gpu.name


@pytest.mark.parametrize(
    ("text", "name"),
    [("a100", "A100-SXM4-80GB"), ("1060", "GTX 1060 6GB"), ("rtx4090", "RTX 4090"), ("sm_120", "RTX 5090")],
)
def test_a_gpu_is_found_as_people_type_it(engine, text, name):
    assert any(name in gpu.name for gpu in search(engine, text).gpus)


def test_a_number_is_matched_whole(engine):
    assert not [gpu for gpu in search(engine, "a100").gpus if "A1000" in gpu.name]


@pytest.mark.parametrize(
    ("text", "name"), [("flash attn", "flash-attn"), ("onnx", "onnxruntime-gpu"), ("torch", "torch")]
)
def test_a_package_is_found_by_any_of_its_names(engine, text, name):
    assert search(engine, text).packages[0].name == name


def test_versions(engine):
    def releases(text):
        return {(release.package.name, release.version) for release in search(engine, text).releases}

    assert releases("pytorch 2.1") == {("torch", "2.1.0"), ("torch", "2.1.1"), ("torch", "2.1.2")}
    assert releases("2.1") > releases("torch==2.1.0+cu118") == {("torch", "2.1.0")}
    assert ("tensorflow", "2.15.0") in releases("tf 2.15")
    assert "3.11" in search(engine, "python 3.11").pythons
    assert ("vllm", "0.8.5") in releases("vllm 0.8")
    assert ("torch", "2.2.0") in releases("cuDNN 8.9")
    assert [row.cuda for row in search(engine, "cu118").cudas] == ["11.8"]
    assert "12.4" in [row.cuda for row in search(engine, "CUDA 12").cudas]
    assert ("torch", "2.5.1") in releases("ROCm 6.2")
    assert not search(engine, "12").gpus
    assert [row.branch for row in search(engine, "535.104").drivers] == [535]


def test_a_combination_and_nonsense(engine):
    assert search(engine, "4090 vllm").packages[0].name == "vllm"
    assert search(engine, "7900 xtx").amd_gpus[0].gfx == "gfx1100"
    assert search(engine, "zebra unicorn") == search(engine, "%") == Found()


def in_every_order(text):
    return [" ".join(order) for order in permutations(text.split())]


@pytest.mark.parametrize(
    ("text", "asked"),
    [
        ("torch 2.1 3090", {"gpu": ["3090"], "require": ["torch==2.1.*"]}),
        ("5090 cuda 11.8", {"gpu": ["5090"], "cuda": "11.8"}),
        ("t4 flash-attention", {"gpu": ["t4"], "require": ["flash-attn"]}),
        ("v100 535 jax", {"gpu": ["v100"], "driver": "535", "framework": "jax"}),
        (
            "a100 pytorch 2.4.1 cu118",
            {"gpu": ["a100"], "framework": "pytorch", "framework_version": "2.4.1", "cuda": "11.8"},
        ),
    ],
)
def test_a_gpu_with_other_terms_is_looked_up_in_any_order(engine, text, asked):
    for typed in in_every_order(text):
        found = search(engine, typed)
        assert (found.lookup.model_dump(exclude_defaults=True), found.remarks) == (asked, ()), typed


def test_a_name_of_several_words(engine):
    for typed in ("t4 flash attention", "attention flash t4"):
        assert search(engine, typed).lookup.require == ["flash-attn"]
    assert search(engine, "torch ti 3080 rtx").gpus[0].name == "GeForce RTX 3080 Ti"


def test_versions_narrow_each_other_in_any_order(engine):
    for typed in in_every_order("torch 2.1 cuda 11.8"):
        found = search(engine, typed)
        assert {build.key for release in found.releases for build in release.builds} == {
            (version, "11.8") for version in ("2.1.0", "2.1.1", "2.1.2")
        }
        assert [row.cuda for row in found.cudas] == ["11.8"]
    assert "No build fits" in search(engine, "torch 2.1 cuda 12.8").remarks[0]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("CUDA error 804", "804"),
        ("804 error CUDA", "804"),
        ("cuda error 700", "illegal memory access"),
        ("torch.cuda.is_available() returns false", "finds no GPU"),
        ("5090 no kernel image", "no kernel image"),
    ],
)
def test_an_error_is_found_among_other_words(engine, text, words):
    first = search(engine, text).errors[0]
    assert words in f"{first.title} {first.example}"


def test_a_word_that_led_to_nothing_is_named(engine):
    assert "zebra" in search(engine, "torch 2.1 zebra").remarks[0]
    assert "9.9" in search(engine, "3090 torch 9.9").remarks[0]
