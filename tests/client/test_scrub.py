"""What the scrubber takes out and what it leaves."""

import random
import string
import uuid

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpucombo.probe.scrub import scrub

NEEDED = [
    "RuntimeError: cuDNN error: CUDNN_STATUS_EXECUTION_FAILED",
    "/pytorch/aten/src/THCUNN/ClassNLLCriterion.cu:105: void cunn_ClassNLLCriterion_updateOutput_kernel(Dtype *): "
    "block: [0,0,0], thread: [4,0,0] Assertion `t >= 0 && t < n_classes` failed.",
    "../aten/src/ATen/native/cuda/Loss.cu:250: nll_loss_forward_reduce_cuda_kernel_2d: block: [0,0,0]",
    "W tensorflow/stream_executor/platform/default/dso_loader.cc:64] Could not load dynamic library 'cudnn64_8.dll'",
    "LD_LIBRARY_PATH: /usr/local/cuda-11.2/lib64:/usr/lib/x86_64-linux-gnu:/usr/lib/wsl/lib",
    "/usr/lib/x86_64-linux-gnu/libcudnn_ops_infer.so.8.9.7: undefined symbol: cublasLtGetStatusString",
    "undefined symbol: _ZN2at4_ops5zeros4callEN3c108ArrayRefINS2_6SymIntEEENS2_8optionalINS2_10ScalarTypeEEE",
    r"C:\Program Files\NVIDIA GPU Computing Toolkit\CUDA\v11.2\bin\cudnn64_8.dll",
    "pip install torch==1.8.1+cu111 -f https://download.pytorch.org/whl/torch_stable.html",
    "ERROR: torch-2.1.0+cu118-cp310-cp310-linux_x86_64.whl is not a supported wheel",
    "cuDNN 8.9.2.26, nvidia-cublas-cu12==12.1.3.1",
    "nvidia-curand-cu12                       10.3.2.106",
    "Driver version: 31.0.15.3713",
    "Linux-5.15.153.1-microsoft-standard-WSL2-x86_64-with-glibc2.35",
    "pytorch 1.1.0 cuda100py37he554f03_0",
    "NVRM: Xid (PCI:0000:3b:00): 79, pid=1234, GPU has fallen off the bus.",
    "|   0  Tesla K80    On   | 00000001:00:00.0 Off |  N/A |  26W / 149W | Pwr:Usage/Cap| TCC/WDDM",
    'File "/usr/lib/python3.8/site-packages/keras/a.py", line 7, in fit\ncudaGetDevice() failed. Status: insufficient',
    "Failed to initialize NVML: Driver/library version mismatch",
    "Created TensorFlow device (/job:localhost/replica:0/task:0/device:GPU:0 with 6955 MB memory)",
    "terminate called after throwing an instance of 'c10::CUDAError' at 14:56:09",
    "Expected all tensors to be on the same device: CUDA_VISIBLE_DEVICES=0,1 max_split_size_mb",
]


@pytest.mark.parametrize("line", NEEDED)
def test_what_diagnosis_needs_is_left_as_it_is(line):
    assert scrub(line, ["nvidia", "root", "a100", "ubuntu", "K80"]) == line


@pytest.mark.parametrize(
    "line",
    [
        "[c10d] The client socket has failed to connect to [zeta8]:29500",
        "timed out while trying to connect to (zeta8, 29500).",
        "socketStartConnect: Connect to zeta9<43211> failed",
        "uname_result(system='Linux', node='zeta13', release='5.15.0')",
        "[kim@login1 proj_zeta]$ nvidia-smi",
    ],
)
def test_another_machines_name_and_the_prompts_folder_go(line):
    assert "zeta" not in scrub(line)


@pytest.mark.parametrize(
    ("raw", "scrubbed"),
    [
        (
            '  File "/srv/kim/envs/x/lib/python3.8/site-packages/torch/nn/functional.py", line 9, in conv2d',
            '  File "/.../envs/.../lib/python3.8/site-packages/torch/nn/functional.py", line 9, in conv2d',
        ),
        (
            r"C:\Users\Pat Smith\AppData\Local\Programs\Python\Python310\Lib\site-packages\torch\cuda\memory.py:8: x",
            r"C:\Users\...\AppData\Local\Programs\Python\Python310\Lib\site-packages\torch\cuda\memory.py:8: x",
        ),
        ('  File "/home/kim/thesis/net.py", line 3, in diagnose_patient', '  File "/home/.../_.py", line 3'),
        ("/home/kim/xformers/gen/flash_fwd.cu:17: no kernel", "/home/.../xformers/.../flash_fwd.cu:17: no kernel"),
        ("/home/kim/lab/my_kernel.cu:17: no kernel", "/home/.../_.cu:17: no kernel"),
        ("~/cloud/code/Users/alex", "~/..."),
        ("/home/kim/torch/private/notes.txt", "/home/.../torch/..."),
        ("\x1b[31mError\x1b[0m\x07\r\nnext", "Error\nnext"),
    ],
)
def test_paths_keep_their_public_parts(raw, scrubbed):
    assert scrub(raw) == scrubbed


def random_text(alphabet, length):
    return st.integers().map(lambda seed: "".join(random.Random(seed).choices(alphabet, k=length)))


# No word of the logs below can be spelt with these.
WORD = random_text("qzjxkvw", 8)
TOKEN = random_text(string.ascii_letters + string.digits, 40)
PLANTS = [
    (WORD, template)
    for template in (
        "/home/{}/train.py",
        "/mnt/batch/clusters/lab/Users/{}.example/net.py:114",
        "No such file or directory: '/scratch/Jo {}/tax return.csv'",
        r"C:\Users\Jo {}\Desktop\run.py",
        r"\\{}\share\data",
        "'C:\\\\Users\\\\{}\\\\x.py'",
        "loading data/{}/scans.h5",
        "~/{}",
        "s3://{}/checkpoints",
        "https://git.{}.example/model?x=1",
        "https://jo:{}@download.pytorch.org/whl",
        "https://download.pytorch.org/whl?signature={}",
        "(base) {}@node7:~$ nvidia-smi",
        "[jo@{} app]$ python train.py",
        "mail jo.{}@example.org",
        "  host      : {}",
        "retrieving CUDA diagnostic information for host: {}",
        "{}:4121:4121 [0] NCCL INFO Bootstrap",
        "srun: error: {}: task 0: Exited with exit code 1",
        "Oct 16 14:56:09 {} kernel: NVRM: Xid",
        "connecting to {}.cs.example.edu failed",
        "    Serial Number                   : {}",
        "DB_PASSWORD={}",
        "{{'api_key': '{}'}}",
        "python train.py --hf-token {}",
        "Authorization: Basic {}",
        '  File "train.py", line 3, in main\n    model = {}(x)',
        '[rank1]:   File "train.py", line 3, in main\n[rank1]:     if {}:',
        'File "train.py", line 3, in main\nloss = {}(x)',
        '  File "train.py", line 3, in {}',
        "Cell In[5], line 2\n      1 import torch\n----> 2 {}()\n      3 done",
        "Cell In[5], line 1\n----> 1 go()\n      2 {}",
        "File ~/net.py:114, in {}.forward(self, x)\n--> 114 go()",
        "~/net.py in {}(self, x)\n--> 114 go()",
        "│ ❱ 12 │   {}()",
        "x.py:8: UserWarning: slow\n  total = {}(x)",
    )
] + [
    (TOKEN, "logged in with hf_{}"),
    (TOKEN, "using {} now"),
    (TOKEN, "-----BEGIN RSA PRIVATE KEY-----\nMIIEowIBAAKCAQEA{}\n-----END RSA PRIVATE KEY-----"),
    (random_text("0123456789abcdef", 40), "wandb login {}"),
    (random_text(string.ascii_uppercase + "234567", 16), "AKIA{}"),
    (st.uuids().map(str), "GPU 0: Tesla T4 (UUID: GPU-{})"),
    (st.ip_addresses(v=4).map(str), "NCCL INFO Bootstrap : Using eth0:{}<0>"),
    (st.ip_addresses(v=4).map(str), "torch.distributed failed to connect to {}"),
    (st.ip_addresses(network="2001:db8::/32").map(str), "peer [{}]:29500"),
    (random_text("0123456789abcdef", 6).map(lambda digits: ":".join(d * 2 for d in digits)), "link/ether {} up"),
]


@st.composite
def logs_with_secrets(draw):
    """Returns a log, and what must not survive in it."""
    planted = [(draw(values), template) for values, template in draw(st.lists(st.sampled_from(PLANTS), max_size=8))]
    lines = [template.format(secret) for secret, template in planted] + draw(st.lists(st.sampled_from(NEEDED)))
    return "\n".join(draw(st.permutations(lines))), [secret for secret, _ in planted]


@settings(max_examples=600)
@given(logs_with_secrets(), WORD)
def test_nothing_planted_survives(planted, name):
    log, secrets = planted

    scrubbed = scrub(f"{log}\nStarted by {name.title()} in site-packages/{name}_tools/x.py", [name])

    assert [secret for secret in [*secrets, name] if secret.lower() in scrubbed.lower()] == []
    assert scrub(scrubbed, [name]) == scrubbed


def every_kind_of_secret():
    """One log with every plant, for tests of what a command really sends."""
    values = {WORD: "qzjxkvwq", TOKEN: "aB3dE9xQ7mN2pL5kJ8hG4fD1sA6zX0cV3bN7mK9w"}
    lines = [template.format(values[kind]) for kind, template in PLANTS if kind in values]
    identifier = str(uuid.uuid4())
    return "\n".join([*lines, f"GPU-{identifier} at 10.1.2.3, run by Wanjiru"]), [
        *values.values(),
        identifier,
        "10.1.2.3",
        "Wanjiru",
    ]


PIECES = [
    *"/\\ \n\t:@.=\"'-_~(),[]a1",
    *("  ", "    ", "...", "..", "kim", "home", "x.py", "C:", "site-packages", "torch/nn", "http://", "pytorch.org"),
    *("token", "host", "user", "10.0.0.1", "cudnn ", 'File "', '", line 1', ", in f", "Error: ", "Warning: ", "f(x)"),
    *("--> 1 ", "Cell In[1]", " in ", "\x1b[", "\r", "aB3dE9xQ7mN2", "0123456789abcdef", ".com", "fe80::", "[rank0]:"),
]


@settings(max_examples=1500)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join) | st.text())
def test_scrubbing_twice_changes_nothing(text):
    once = scrub(text, ["kim"])
    assert scrub(once, ["kim"]) == once


@pytest.mark.parametrize(
    ("text", "sent"),
    [
        ("flash-attn 2.7.4+okafor.cu121, and", "flash-attn 2.7.4+local.cu121, and"),
        ("vllm-0.6.1.dev3%2Bokafor_lab-cp38-abi3.whl", "vllm-0.6.1.dev3%2Blocal.local-cp38-abi3.whl"),
        ("torch-2.1.0+cu118.dist-info needs CUDA 11.8+ or so", "torch-2.1.0+cu118.dist-info needs CUDA 11.8+ or so"),
    ],
)
def test_a_private_build_tag_is_replaced(text, sent):
    assert scrub(text) == sent


def test_a_kubernetes_resource_is_no_host():
    assert scrub("3 Insufficient nvidia.com/gpu. Ask node7.nvidia.com/gpu").startswith(
        "3 Insufficient nvidia.com/gpu. Ask <host>"
    )
