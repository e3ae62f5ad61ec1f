"""The allow-lists: names that say something about the software and nothing about the person."""

import re
from typing import FrozenSet

from .known_packages import PACKAGES


def normalised(distribution: str) -> str:
    return re.sub(r"[-_.]+", "-", distribution).lower()


def _words(text: str) -> FrozenSet[str]:
    return frozenset(text.split())


PUBLIC_DIRECTORIES = _words(
    """
    . .. ... ~ usr local opt lib lib32 lib64 libs bin sbin include share etc dev proc sys var tmp run home users mnt
    root content kaggle wsl drivers driver version compat stubs targets extras cupti nvvm libdevice libdevice.10.bc
    tegra nvidia nvidiactl nvidia-uvm nvidia-smi nvcc ptxas cuda cudnn nccl tensorrt rocm shm xorg x64 windows system32
    appdata programs scripts library python python.exe pip uv conda conda-bld envs pkgs anaconda miniconda miniforge
    mambaforge micromamba .conda .local .cache .pyenv versions venv .venv virtualenvs torch_extensions site-packages
    dist-packages ctypes importlib multiprocessing __init__.py subprocess.py runpy.py threading.py src csrc ops work
    hopper third_party external job device physical_device gpu cpu tpu gcc g++ c++ cc ninja ld
    glm gtc glm.hpp type_ptr.hpp egl egl.h gl gl.h cutlass cutlass.h numeric_types.h cute tensor.hpp infiniband verbs.h
    comfyui comfyui_windows_portable python_embeded custom_nodes stable-diffusion-webui stable-diffusion-webui-forge
    webui webui_forge modules_forge kohya_ss sd-scripts
    """
) | {"", "program files", "nvidia gpu computing toolkit", "nvidia corporation"}

PACKAGE_OF = {distribution: name for name, known in PACKAGES.items() for distribution in known.distributions}
"""Each distribution that a report may name, and the catalog's package that it belongs to."""

# A neighbour such as requests or kernels does not make a line or a folder one of the GPU stack.
_OF_THE_STACK = [name for name, package in PACKAGE_OF.items() if PACKAGES[package].kind != "neighbour"]

# What the modules and checkouts of public packages are called: they are often run from a checkout.
PUBLIC_PROJECTS = (
    {spelling for name in _OF_THE_STACK for spelling in (name, name.replace("-", "_"))}
    | {module.lower() for known in PACKAGES.values() for module in known.imports}
    | _words("aten c10 caffe2 thc thcunn xla flax cutlass faiss flash-attention mmdetection mmengine tiny-cuda-nn")
)

# Packages that the catalog does not judge, but that errors name and tracebacks pass through.
PUBLIC_MODULES = PUBLIC_PROJECTS | _words(
    """
    accelerate comfy comfyui diffusers huggingface_hub insightface kohya lightning llama.cpp numba ollama onnx opencv
    peft pynvml pytorch_lightning safetensors sentence_transformers setuptools tf timm transformers ultralytics unsloth
    """
)

PUBLIC_SITES = (
    "pytorch.org",
    "tensorflow.org",
    "docs.jax.dev",
    "jax.readthedocs.io",
    "developer.nvidia.com",
    "docs.nvidia.com",
    "www.nvidia.com",
    "download.nvidia.com",
    "storage.googleapis.com/jax-releases",
    "storage.googleapis.com/tensorflow",
    "github.com/pytorch",
    "github.com/tensorflow",
    "github.com/jax-ml",
    "github.com/google/jax",
    "data.pyg.org/whl",
    "download.openmmlab.com/mmcv",
    "github.com/facebookresearch/xformers",
    "github.com/Dao-AILab/flash-attention",
    "github.com/vllm-project",
)

# As a user or host name these point at nobody, and removing them would wreck the error. Jetsons log in as nvidia.
COMMON_NAMES = _words(
    """
    root user host name admin ubuntu debian linux windows localhost local default runner test dev docker jupyter
    nvidia geforce tesla quadro titan rtx gtx jetson tegra cuda cudnn gpu cpu torch pytorch tensorflow jax python conda
    driver device kernel error memory version runtime file line in is no not of on to for the an at lib site home
    secret address uuid
    """
)
