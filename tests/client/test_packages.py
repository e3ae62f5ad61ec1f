"""The packages around the framework: their probes, pins and binaries."""

import json
import struct

import pytest

from gpucombo.probe.requirements import pins
from gpucombo_server.engine.schemas.report import BASIC_PROBES, Report, all_passed
from tests.client.machine import find_python, outcomes

ALL_PASS = dict.fromkeys(BASIC_PROBES, "pass")
UNDEFINED = "_C.so: undefined symbol: _ZN3c104cuda9SetDeviceEi"
# Any call on it, or on what that returns, succeeds.
ANYTHING = """
class Anything:
    __getattr__ = __call__ = __matmul__ = lambda self, *arguments: self
"""
CUPY = ANYTHING + "ones = Anything()"


def torchvision(operation):
    return f"class ops:\n    def nms(*arguments):\n        {operation}\n"


@pytest.mark.parametrize(
    ("source", "outcome"),
    [
        (torchvision("pass"), "pass"),
        (f"raise ImportError({UNDEFINED!r})", "fail"),
        ("import torchvision._C", "fail"),
        ("import os; os.abort()", "fail"),
        (torchvision("raise RuntimeError('CUDA error: no kernel image is available')"), "fail"),
        (f"print({UNDEFINED!r})", "fail"),
        (torchvision("raise RuntimeError('CUDA out of memory')"), "skipped"),
        ("'a release without the function that the check calls'", "skipped"),
        ("import some_other_dependency", "skipped"),
    ],
)
@pytest.mark.slow
def test_a_package_has_its_own_outcome_which_is_not_the_frameworks(k80, source, outcome):
    k80.package("torchvision", "0.13.0", source=source)
    k80.package("detectron2", "0.6", source="import sys; assert 'torchvision' not in sys.modules")
    k80.package("acme_private", "1.0", source="raise SystemExit")

    report = k80.probe(python=find_python("3.6"))

    assert outcomes(report) == ALL_PASS | {"torchvision": outcome, "detectron2": "skipped"}
    assert all_passed(Report.model_validate(report).probes)
    assert "acme" not in json.dumps(report)


def test_a_failed_package_is_no_ok(k80):
    k80.package("torchvision", "0.13.0", source=f"raise ImportError({UNDEFINED!r})")
    check = k80.gpucombo()
    assert (check.returncode, check.stdout.startswith("BROKEN: torchvision")) == (1, True)


def test_where_the_framework_finds_no_gpu_a_package_is_only_imported(k80):
    k80.torch(gpus=[])
    k80.package("torchvision", "0.13.0", source=torchvision("raise RuntimeError('No CUDA GPUs are available')"))
    k80.package("xformers", "0.0.20", source=f"print({UNDEFINED!r})")
    found = outcomes(k80.probe())
    assert (found["torchvision"], found["xformers"]) == ("skipped", "fail")


@pytest.mark.parametrize(("source", "status"), [(CUPY, 0), ("raise ImportError('libcublas.so.12: cannot open')", 1)])
def test_with_no_framework_the_packages_decide(machine, mock, source, status):
    machine.nvidia_smi([("Tesla T4", "7.5")], driver="535.54.03", cuda="12.2")
    machine.package("cupy_cuda12x", "13.3.0")
    (machine.site / "cupy.py").write_text(source)
    machine.package("onnxruntime", "1.20.0", source="raise SystemExit('the build for the CPU is not probed')")

    assert machine.gpucombo().returncode == status
    assert [probe.get("package") for probe in json.loads(mock.requests[0][1])["probes"][6:]] == ["cupy"]


@pytest.mark.parametrize("name", ["detectron2", "sglang"])
def test_an_import_alone_is_no_pass(k80, name):
    k80.package(name, "0.6", source="")
    probe = k80.probe()["probes"][-1]
    assert (probe["package"], probe["outcome"]) == (name, "skipped")


@pytest.mark.parametrize(("capability", "outcome"), [("7.5", "skipped"), ("12.0", "fail")])
def test_a_kernel_is_not_tried_on_a_gpu_that_it_was_never_meant_for(machine, capability, outcome):
    machine.nvidia_smi([("A card", capability)], driver="580.65.06", cuda="13.0")
    machine.torch(gpus=[("A card", capability)])
    machine.package("sageattention", "2.2.0", source="def sageattn(*x): raise ValueError('Unsupported architecture')")
    assert outcomes(machine.probe())["sageattention"] == outcome


NO_FFMPEG = "Could not load libtorchcodec. 1. FFmpeg is not properly installed in your environment. OSError: "


@pytest.mark.parametrize(
    ("name", "error", "outcome"),
    [
        ("deepspeed", "CUDA_HOME does not exist, unable to compile CUDA op(s)", "skipped"),
        ("bitsandbytes", "Failed to find C compiler. Please specify via CC environment variable.", "skipped"),
        ("bitsandbytes", "main.c:5:10: fatal error: Python.h: No such file or directory", "skipped"),
        ("torchcodec", NO_FFMPEG + "libavutil.so.59: cannot open shared object file", "skipped"),
        ("torchcodec", NO_FFMPEG + "libnppicc.so.12: cannot open shared object file", "fail"),
        ("torchcodec", NO_FFMPEG + UNDEFINED, "fail"),
    ],
)
def test_a_tool_that_the_system_lacks_is_no_failure(k80, name, error, outcome):
    k80.package(name, "0.1", source=f"raise RuntimeError({error!r})")
    assert outcomes(k80.probe())[name] == outcome


def test_a_package_that_works_without_its_compiled_part_may_say_so(k80):
    k80.package("torchao", "0.5.0", source=f"print({UNDEFINED!r})")
    assert outcomes(k80.probe())["torchao"] == "skipped"


TRITON = """
import types
__version__ = '3.2.0'
backends = types.SimpleNamespace(compiler=types.SimpleNamespace(GPUTarget=lambda *target: target))
def compile(path, target):
    assert target[1] < 100, "ptxas fatal: Value 'sm_120' is not defined for option 'gpu-name'"
def __getattr__(name):
    raise RuntimeError('Failed to find C compiler. Please specify via CC environment variable.')
"""


@pytest.mark.parametrize(
    ("gpu", "outcome", "status"),
    [(("Tesla T4", "7.5"), "pass", 0), (("Tesla P100", "6.0"), "skipped", 0), (("RTX 5090", "12.0"), "fail", 1)],
)
def test_without_a_c_compiler_triton_still_compiles_for_the_card(machine, gpu, outcome, status):
    machine.nvidia_smi([gpu], driver="580.65.06", cuda="13.0")
    machine.torch(gpus=[gpu], version="2.6.0", cuda="12.4", archs="sm_60 sm_75 sm_120")
    machine.package("triton", "3.2.0", source=TRITON)
    assert outcomes(machine.probe()) == ALL_PASS | {"triton": outcome}
    assert machine.gpucombo("--no-upload").returncode == status


ONNXRUNTIME = """
import sys
preloaded = []
preload_dlls = lambda: preloaded.append(True)
class InferenceSession:
    def __init__(self, model, providers):
        self.get_providers = lambda found=bool({finds_cuda}): providers if found else ['CPUExecutionProvider']
        self.run = lambda *arguments: [1.0]
"""


@pytest.mark.parametrize(
    ("finds_cuda", "outcome"), [("'torch' in sys.modules", "pass"), ("preloaded", "skipped"), ("False", "fail")]
)
def test_onnxruntime_passes_only_with_the_libraries_that_a_program_gets(k80, finds_cuda, outcome):
    k80.package("onnxruntime_gpu", "1.22.0")
    k80.package("onnxruntime", "1.22.0", source=ONNXRUNTIME.format(finds_cuda=finds_cuda))
    (k80.site / "onnxruntime" / "datasets.py").write_text("get_example = str")
    assert outcomes(k80.probe())["onnxruntime-gpu"] == outcome


def test_pins_are_those_between_known_packages(k80):
    k80.package("xformers", "0.0.20", requires=["torch (==1.13.1)", "acme-private==2", "numpy", "triton==2.0.0"])
    k80.package("acme_private", "2", requires=["torch==1.0"])
    assert k80.probe("--no-probes")["fingerprint"]["pins"] == {"xformers": ["torch==1.13.1"]}


def test_neighbours_are_reported_and_kept_but_neither_probed_nor_a_doubt(k80, server):
    neighbours = {"transformers": "4.30.2", "peft": "0.4.0", "accelerate": "0.21.0"}
    for name, version in neighbours.items():
        k80.package(name, version, source="raise ImportError('it was probed')")

    assert k80.gpucombo("--upload").returncode == 0

    [report] = k80.stored()
    assert neighbours.items() <= report["fingerprint"]["packages"].items()
    assert outcomes(report) == ALL_PASS


@pytest.mark.parametrize(
    ("requirement", "kept"),
    [
        ("Torch >=2.1, <2.4", ["torch>=2.1,<2.4"]),
        ("torch==2.6.0+cu124", ["torch==2.6.0+cu124"]),
        ("torch==2.6.0+kims.build", ["torch==2.6.0+local.local"]),
        ('torch[opt]==2.6.0; platform_system != "Plan9" and (os_name != "java")', ["torch==2.6.0"]),
        ('torch==2.6.0; platform_machine == "vax" or sys_platform != "vms"', ["torch==2.6.0"]),
        ('torch==2.6.0; platform_machine == "vax"', []),
        ('torch==2.6.0; extra == "test"', []),
        ("torch @ file:///home/kim/torch.whl", []),
    ],
)
def test_a_pin_is_kept_where_it_applies(requirement, kept):
    assert pins(f"Name: x\nRequires-Dist: {requirement}\n", {"torch"}) == kept


@pytest.mark.parametrize("record", ["flash_attn/_C.so,,", "__editable__.pth,,"])
def test_an_extension_that_was_built_here_tells_its_cuda_and_gpu_code(k80, record):
    entry = struct.pack("<H2xIQ12xI8xQ", 2, 48, 0, 86, 0)
    fatbin = b"\x50\xed\x55\xba\x01\x00\x10\x00" + struct.pack("<Q", len(entry)) + entry
    code = f'__attribute__((section(".nv_fatbin"))) const unsigned char code[] = {{{",".join(map(str, fatbin))}}};'
    (k80.root / "code.c").write_text(code)
    runtime = k80.library(k80.root / "libcudart.so.11.0", "-Wl,-soname,libcudart.so.11.0")
    k80.package("flash_attn", "2.5.0", record, source="")
    k80.library(k80.site / "flash_attn" / "_C.so", k80.root / "code.c", "-Wl,--no-as-needed", runtime)

    binaries = k80.probe("--no-probes", python=find_python("3.6"))["fingerprint"]["binaries"]

    assert binaries == {"flash-attn": {"cuda": "11", "compiled_archs": ["sm_86"]}}
