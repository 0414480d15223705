"""Compute on a GPU where one works, and carry on where it is small or broken."""

from __future__ import annotations

import ctypes
import inspect
import os
import platform
import re
import sys
import threading
import warnings
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache, wraps
from typing import TYPE_CHECKING, ParamSpec, TypeVar

from ...options.setup import DEVICE_VARIABLE
from ...progress import Progress, silent

if TYPE_CHECKING:
    import torch

_P = ParamSpec("_P")
_T = TypeVar("_T")

# PyTorch has no one class for these. A build without CUDA raises AssertionError.
_TORCH_ERRORS = (RuntimeError, AssertionError)
_OF_A_GPU = re.compile(r"CUDA|CUBLAS|cuDNN|NVIDIA|\bHIP\b|\bMPS\b")
# Between a GPU's tokens and the CPU's, as a share. Half precision alone makes about 0.001.
_MAX_DIFFERENCE = 0.1
_has_failed = ContextVar("has_failed", default=False)

gpu_lock = threading.Lock()
"""The dense networks take turns on the GPU: their memory would add up, and MPS takes one thread."""


def best_device(progress: Progress = silent) -> str:
    """Return "cuda", "mps" or "cpu", and say why if there is a GPU that cannot be used."""
    if os.getenv(DEVICE_VARIABLE) == "cpu" or _has_failed.get() or not _has_gpu_driver():
        return "cpu"
    device, problem = _try_gpu()
    if problem:
        progress(0, f"The GPU cannot be used ({problem}); computing on the CPU")
    return device


def with_cpu_fallback(job: Callable[_P, _T]) -> Callable[_P, _T]:
    """Run a job again on the CPU if the GPU fails. Outputs are atomic, and a build resumes."""

    @wraps(job)
    def guarded(*arguments: _P.args, **named: _P.kwargs) -> _T:
        try:
            return job(*arguments, **named)
        except _TORCH_ERRORS as error:
            if not _OF_A_GPU.search(str(error)):
                raise
            note = f"The GPU failed ({_first_sentence(error)}); going on with the CPU"
        inspect.signature(job).bind(*arguments, **named).arguments.get("progress", silent)(0, note)
        token = _has_failed.set(True)
        try:
            return job(*arguments, **named)
        finally:
            _has_failed.reset(token)

    return guarded


class BatchLimit:
    """The most items that the GPU's memory has been found to hold at once."""

    def __init__(self) -> None:
        self.size = sys.maxsize

    def run(self, work: Callable[[list[slice]], _T], count: int) -> _T:
        """Give `work` the parts of `count` items, and again in halves if memory runs out."""
        while True:
            size = min(self.size, count)
            try:
                return work([slice(start, start + size) for start in range(0, count, size)])
            except RuntimeError as error:
                if size == 1 or "out of memory" not in str(error):
                    raise
            self.size = size // 2


@cache
def _try_gpu() -> tuple[str, str]:
    device = "mps" if sys.platform == "darwin" else "cuda"
    problem = forward_pass_problem(device)
    return "cpu" if problem else device, problem


def forward_pass_problem(device: str) -> str:
    """Run a transformer's layers in half precision, as encoders do, and compare with the CPU.

    A driver can list a card on which this PyTorch has no code to run, or computes nonsense.
    """
    import torch

    try:
        with warnings.catch_warnings(action="ignore"):
            found = _forward_pass(device, torch.float16)
    except _TORCH_ERRORS as error:
        return _first_sentence(error)
    wanted = _forward_pass("cpu", torch.float32)
    return (
        "" if (found - wanted).norm() < _MAX_DIFFERENCE * wanted.norm() else "it computes wrongly"
    )


def _forward_pass(device: str, dtype: torch.dtype) -> torch.Tensor:
    import torch
    from torch.nn import functional

    generator = torch.Generator().manual_seed(0)
    images, kernels, weights = (
        torch.randn(shape, generator=generator).to(device, dtype)
        for shape in ((2, 3, 64, 64), (64, 3, 8, 8), (64, 64))
    )
    patches = torch.conv2d(images, kernels, stride=8).flatten(2).mT
    tokens = functional.layer_norm(patches, (64,))[:, None]
    attended = functional.scaled_dot_product_attention(tokens, tokens, tokens)
    return functional.gelu(attended @ weights).float().cpu()


def _has_gpu_driver() -> bool:
    if sys.platform == "darwin":
        return platform.machine() == "arm64"
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return os.path.exists("/dev/kfd")  # AMD's driver, which torch presents as CUDA.
    return True


def _first_sentence(error: Exception) -> str:
    return re.split(r"\.\s|\n", str(error))[0]
