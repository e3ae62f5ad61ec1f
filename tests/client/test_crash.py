"""Which error is taken for the one that ended the program."""

import subprocess
import sys

import pytest

from gpucombo.probe.crash import find_crash
from gpucombo.probe.scrub import scrub
from gpucombo_server.engine.pipeline import Engine
from tests.client.logs import filler
from tests.client.machine import CUDNN_ERROR


def traceback(message, prefix="", source="loss.backward()"):
    lines = [
        "Traceback (most recent call last):",
        '  File "/env/lib/python3.8/site-packages/torch/_tensor.py", line 396, in backward',
        f"    {source}",
        *message.split("\n"),
    ]
    return "".join(f"{prefix}{line}\n" for line in lines)


GPU = traceback(f"RuntimeError: {CUDNN_ERROR}")
OOM = traceback("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 MiB")
LAUNCHER = traceback("subprocess.CalledProcessError: Command '['python']' returned non-zero exit status 1.")
TORCHRUN = traceback("torch.distributed.elastic.multiprocessing.errors.ChildFailedError: \n====\ntrain.py FAILED")
ASSERT = "Loss.cu:250: nll_loss: block: [0,0,0], thread: [{},0,0] Assertion `t >= 0 && t < n_classes` failed.\n"
PROGRESS = "step 1 loss 0.3\n" * 200
TENSORFLOW_NOISE = (
    "2024-01-01 10:00:00.1: E external/local_xla/cuda_dnn.cc:9261] Unable to register cuDNN factory: twice\n"
    "2024-01-01 10:00:00.2: E tensorflow/cuda_driver.cc:271] failed call to cuInit: CUDA_ERROR_NO_DEVICE\n"
)


@pytest.mark.parametrize(
    "output",
    [
        GPU + LAUNCHER,
        traceback(f"RuntimeError: {CUDNN_ERROR}", "[rank1]: ") + traceback("KeyError: 3", "[rank0]: ") + TORCHRUN,
        GPU + traceback("RuntimeError: Connection reset by peer") + LAUNCHER,
        GPU + "\nDuring handling of the above exception, another exception occurred:\n\n" + traceback("ValueError: x"),
        GPU + "Exception ignored in: <function tqdm.__del__>\n" + traceback("AttributeError: no fp"),
        OOM + PROGRESS + GPU,
        f"50%|####  | 5/10\r\x1b[31m{GPU}\x1b[0m",
    ],
)
def test_the_gpu_error_is_picked(output):
    crash = find_crash(output)
    assert crash.excerpt.splitlines()[1:] == [f"RuntimeError: {CUDNN_ERROR}"]
    assert crash.framework == "pytorch"


def test_ranks_and_threads_are_told_once_and_the_assert_is_kept():
    ranks = [traceback("RuntimeError: CUDA error: device-side assert triggered", f"[rank{n}]: ") for n in range(8)]

    excerpt = find_crash("".join([*map(ASSERT.format, range(5000)), *ranks, TORCHRUN])).excerpt

    assert excerpt.count("t < n_classes") == excerpt.count("device-side assert") == 1


def test_a_crash_under_pytest_is_found_and_its_source_stays_here(tmp_path):
    source = (
        "def test_falcon(size=3):\n    api = dict(project='falcon')\n    raise RuntimeError('CUDA error: ' + 'bad')\n"
    )
    (tmp_path / "test_model.py").write_text(source)
    output = subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path, capture_output=True, text=True).stdout
    assert "project='falcon'" in output
    assert "RuntimeError: CUDA error: bad" in find_crash(output).excerpt
    for text in (find_crash(output).excerpt, scrub(output)):
        assert "project=" not in text
        assert "raise " not in text


def test_a_warning_from_start_up_is_kept():
    warning = "cuda/__init__.py:104: UserWarning: \nA100 with CUDA capability sm_80 is not compatible with PyTorch.\n"
    assert "sm_80 is not compatible" in find_crash(warning + PROGRESS + GPU).excerpt


@pytest.mark.parametrize(
    ("output", "kept"),
    [
        (
            "terminate called after throwing an instance of 'c10::Error'\n  what():  CUDA error: unknown error",
            "unknown",
        ),
        ("Could not load library libcudnn_cnn_infer.so.8. Error: libcuda.so: cannot open", "libcudnn_cnn_infer"),
        (traceback("ImportError: libcublas.so.9.0: cannot open shared object file"), "libcublas.so.9.0"),
        (traceback("AssertionError: \nFound no NVIDIA driver on your system."), "no NVIDIA driver"),
        (traceback("UnimplementedError: Graph execution error:\n\nDetected at node\nDNN library is not found."), "DNN"),
        (traceback("RuntimeError: \nThe CUDA (12.1) mismatches the version that was used to compile\nCUDA 11"), "A 11"),
        (traceback("RuntimeError: cuDNN Frontend gave up in a way that no table lists"), "gave up"),
        ("F conv_ops.cc:672] Check failed: stream->parent()->GetConvolveAlgorithms(&algorithms)", "GetConvolve"),
    ],
)
def test_other_shapes_of_gpu_error(output, kept):
    assert kept in find_crash(output).excerpt


@pytest.mark.parametrize(
    "output",
    [
        "",
        traceback("KeyError: 'label'") + LAUNCHER,
        traceback("FileNotFoundError: /data/cuda/gpu.csv"),
        traceback("KeyError: 1", source='print("CUDA error: " + table[1])'),
        OOM + traceback("KeyError: 'label'"),
        OOM + PROGRESS + traceback("KeyError: 'label'"),
        OOM + PROGRESS + "train.py: error: the folder for checkpoints is missing\nbye\n",
        traceback("ModuleNotFoundError: No module named 'xformers'") + PROGRESS,
        traceback("ModuleNotFoundError: No module named 'my_helpers'"),
        traceback("AssertionError", source="assert torch.cuda.is_available() and rows"),
        traceback("RuntimeError: no rows in /data/cuda/rows.csv for 'cuda'"),
        traceback("AssertionError: the labels are empty"),
        "CUDA available: False\nloss: nan\nthe data set is empty",
        "cuDNN version: 8902\nusage: train.py [-h]",
        TENSORFLOW_NOISE + "usage: train.py [-h]",
        traceback("KeyError: 1", "[rank0]: ") + traceback("DistBackendError: NCCL error: remote exited", "[rank1]: "),
    ],
)
def test_other_failures_are_not_crashes(output):
    assert find_crash(output) is None


@pytest.mark.parametrize("kind", ["nccl", "bars"])
@pytest.mark.parametrize("error", [GPU, OOM, "  what():  CUDA error: unknown error\n"])
def test_what_is_printed_while_a_job_dies_does_not_hide_its_error(kind, error):
    assert find_crash(error + filler(kind, 50_000)).excerpt.endswith(error.splitlines()[-1])


@pytest.mark.parametrize(
    "output", [GPU + PROGRESS, traceback(OOM.splitlines()[-1], "[rank3]: ") + PROGRESS, OOM + PROGRESS + TORCHRUN]
)
def test_other_ranks_that_go_on_do_not_hide_it_either(output):
    assert "Error: " in find_crash(output).excerpt


@pytest.mark.parametrize("end", ["", "srun: error: node7: task 0: Exited with exit code 1\n"])
def test_running_out_of_memory_is_the_reason_where_the_output_shows_no_other(end):
    assert "CUDA out of memory" in find_crash(OOM + PROGRESS + end).excerpt


@pytest.fixture(scope="module")
def signatures():
    return Engine.load().table.signatures


def test_every_error_of_the_gpu_stack_in_the_table_is_a_crash(signatures):
    of_any_program = {"other-exception", "cut-off-traceback", "other-failure", "process-failed"}
    silent = {
        name for name, each in signatures.items() if not each.harmless and not find_crash(PROGRESS + each.example)
    }
    assert silent == of_any_program


def test_no_harmless_message_is_one(signatures):
    assert [name for name, each in signatures.items() if each.harmless and find_crash(each.example)] == []


@pytest.mark.parametrize(
    ("error", "speaks"),
    [
        ("RuntimeError('Numpy is not available')", True),
        ("RuntimeError('cuDNN version 91100 is not compatible with devices with SM < 7.5')", True),
        ("KeyError('cuda')", False),
    ],
)
def test_run_explains_what_diagnose_would(k80, error, speaks):
    finished = k80.gpucombo("run", "--", sys.executable, "-c", f"raise {error}")
    assert (finished.returncode, "What to do" in finished.stderr) == (1, speaks)


def test_an_import_error_without_a_message_does_not_hide_its_reason():
    frame = (
        'Traceback (most recent call last):\n  File "/e/site-packages/onnxruntime/__init__.py", line 23, in <module>\n'
    )
    assert "_ARRAY_API" in find_crash(f"{frame}AttributeError: _ARRAY_API not found\n{frame}ImportError\n").excerpt
