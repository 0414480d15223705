"""Read named tensors a piece at a time from safetensors, .npz and PyTorch files; write them so."""

from __future__ import annotations

import json
import math
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from ...errors import LandSiftError
from ...imagery.writing import replacing, writing_to

_WRAPPERS = ("state_dict", "model_state_dict", "model")
# What DataParallel, DistributedDataParallel and torch.compile put before every name.
_PREFIXES = re.compile(r"((module|_orig_mod)\.)+")
# 64 GB in 32 bits. A file that claims more is taken to be damaged.
_MAX_VALUES = 2**34
# These are unpacked whole.
_MAX_NPZ_ARRAY_BYTES = 2**30


@dataclass(frozen=True)
class Spec:
    dtype: np.dtype[Any]
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_float(self) -> bool:
        return self.dtype.kind not in "biu"


@dataclass(frozen=True)
class TensorFile:
    """`read(name, start, stop)` returns a stretch of a flattened tensor.

    `notes` say what was renamed or left out on reading.
    """

    path: Path
    specs: dict[str, Spec]
    read: Callable[[str, int, int], NDArray[Any]]
    metadata: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def open_tensors(path: Path, closer: ExitStack) -> TensorFile:
    """Reading runs no code: NumPy's pickles are refused, and PyTorch loads weights only."""
    if not path.is_file():
        raise LandSiftError(f'"{path}" does not exist; check the path.')
    if (opener := _OPENERS.get(path.suffix.lower())) is None:
        raise LandSiftError(f'"{path}" is not a model; choose {", ".join(_OPENERS)} files.')
    with _naming_damage(path):
        file = opener(path, closer)
    for name, spec in file.specs.items():
        if spec.dtype not in _types().values():
            raise LandSiftError(
                f'"{path}" holds "{name}" as {spec.dtype}; save plain numbers only.'
            )
    if not 0 < sum(spec.size for spec in file.specs.values()) <= _MAX_VALUES:
        raise LandSiftError(f'"{path}" holds no weights, or over {_MAX_VALUES:,}; check the file.')
    return _without_prefix(file)


def not_finite(file: TensorFile, name: str) -> LandSiftError:
    return LandSiftError(
        f'"{file.path}" holds NaN or infinity in "{name}"; have that site train again.'
    )


@contextmanager
def create_tensors(
    path: Path, specs: Mapping[str, Spec], metadata: Mapping[str, str]
) -> Iterator[Callable[[NDArray[Any]], None]]:
    """Yield a function that takes the values, piece after piece in the order of `specs`."""
    header: dict[str, object] = {"__metadata__": dict(metadata)}
    end, codes = 0, {dtype: code for code, dtype in _types().items()}
    for name, spec in specs.items():
        span = [end, end := end + spec.size * spec.dtype.itemsize]
        header[name] = {"dtype": codes[spec.dtype], "shape": spec.shape, "data_offsets": span}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with replacing(path) as temporary, writing_to(path), temporary.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)

        def write(values: NDArray[Any]) -> None:
            file.write(values.view(np.uint8).data)

        yield write
        file.flush()
        os.fsync(file.fileno())


def _without_prefix(file: TensorFile) -> TensorFile:
    """Strip a wrapper's prefix, but only if every name has it: a layer may be called "module"."""
    found = [match[0] if (match := _PREFIXES.match(name)) else "" for name in file.specs]
    prefix = min(found, key=len)
    if not prefix or not all(name.startswith(prefix) for name in file.specs):
        return file
    return replace(
        file,
        specs={name.removeprefix(prefix): spec for name, spec in file.specs.items()},
        read=lambda name, start, stop: file.read(prefix + name, start, stop),
        notes=(*file.notes, f"the prefix {prefix} is taken off its tensors' names."),
    )


@cache
def _types() -> dict[str, np.dtype[Any]]:
    import ml_dtypes  # It takes a third of a second, which other jobs need not wait.

    return {
        "BOOL": np.dtype(bool),
        "BF16": np.dtype(ml_dtypes.bfloat16),
        **{f"F{bits}": np.dtype(f"f{bits // 8}") for bits in (16, 32, 64)},
        **{f"{k.upper()}{n * 8}": np.dtype(f"{k}{n}") for k in "iu" for n in (1, 2, 4, 8)},
    }


@contextmanager
def _naming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (
        EOFError,
        OSError,
        RuntimeError,
        SafetensorError,
        ValueError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise LandSiftError(f'"{path}" is cut short or damaged; get the file again.') from error


def _safetensors(path: Path, closer: ExitStack) -> TensorFile:
    # The library checks the file. It would also map it, and so count it all as memory in use.
    with safe_open(path, "numpy"):
        file = closer.enter_context(path.open("rb", buffering=0))
    header = json.loads(file.read(length := int.from_bytes(file.read(8), "little")))
    metadata = header.pop("__metadata__", None) or {}
    unusable = np.dtype(object)
    specs = {
        n: Spec(_types().get(e["dtype"], unusable), tuple(e["shape"])) for n, e in header.items()
    }

    def read(name: str, start: int, stop: int) -> NDArray[Any]:
        dtype = specs[name].dtype
        file.seek(8 + length + header[name]["data_offsets"][0] + start * dtype.itemsize)
        with _naming_damage(path):
            return np.frombuffer(file.read((stop - start) * dtype.itemsize), dtype, stop - start)

    return TensorFile(path, specs, read, metadata)


def _npz(path: Path, closer: ExitStack) -> TensorFile:
    archive, specs = closer.enter_context(zipfile.ZipFile(path)), {}
    for member in archive.namelist():
        with archive.open(member) as stream:
            is_first_version = np.lib.format.read_magic(stream) == (1, 0)
            formats = np.lib.format
            parse = (
                formats.read_array_header_1_0 if is_first_version else formats.read_array_header_2_0
            )
            shape, _, dtype = parse(stream)
        if (size := math.prod(shape) * dtype.itemsize) > _MAX_NPZ_ARRAY_BYTES or min(
            shape, default=0
        ) < 0:
            raise LandSiftError(
                f'"{path}" claims an array of {size:,} bytes, past the limit of '
                f"{_MAX_NPZ_ARRAY_BYTES:,} for .npz; ask for a safetensors file."
            )
        if dtype.hasobject:
            raise _runs_code(path)
        if member.removesuffix(".npy") in specs:
            raise LandSiftError(f'"{path}" holds "{member}" twice; save it again.')
        specs[member.removesuffix(".npy")] = Spec(dtype.newbyteorder("="), shape)

    @lru_cache(maxsize=1)
    def flat(name: str) -> NDArray[Any]:
        with _naming_damage(path), archive.open(f"{name}.npy") as stream:
            return np.lib.format.read_array(stream, allow_pickle=False).ravel()

    return TensorFile(path, specs, lambda name, start, stop: flat(name)[start:stop])


def _torch(path: Path, closer: ExitStack) -> TensorFile:
    import torch

    try:
        state = torch.load(path, "cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except Exception as error:
        if "weights_only" not in str(error):  # Every refusal names the option that caused it.
            raise
        raise _runs_code(path) from error
    notes = []
    for key in _WRAPPERS:
        if isinstance(state, dict) and isinstance(state.get(key), dict):
            if others := [str(n) for n, v in state.items() if n != key and _holds_tensors(v)]:
                notes = [f"only the tensors under {key} are used, not {', '.join(others)}."]
            state = state[key]
            break
    if not isinstance(state, dict) or not all(
        isinstance(tensor, torch.Tensor)
        and tensor.layout == torch.strided
        and not tensor.is_quantized
        for tensor in state.values()
    ):
        raise LandSiftError(f'"{path}" is not a state dict; save model.state_dict() and send that.')

    def as_array(tensor: torch.Tensor) -> NDArray[Any]:
        if tensor.dtype == torch.bfloat16:
            return np.asarray(tensor.detach().view(torch.int16).numpy().view(_types()["BF16"]))
        return tensor.detach().numpy()

    arrays = {str(name): as_array(tensor) for name, tensor in state.items()}
    if len(arrays) < len(state):
        raise LandSiftError(f'"{path}" has two tensors of one name; save model.state_dict().')
    specs = {name: Spec(array.dtype, array.shape) for name, array in arrays.items()}
    flat = lru_cache(maxsize=1)(lambda name: arrays[name].ravel())
    return TensorFile(
        path, specs, lambda name, start, stop: flat(name)[start:stop], {}, tuple(notes)
    )


def _holds_tensors(value: object) -> bool:
    if isinstance(value, dict | list | tuple):
        return any(map(_holds_tensors, value.values() if isinstance(value, dict) else value))
    return hasattr(value, "shape")


def _runs_code(path: Path) -> LandSiftError:
    return LandSiftError(
        f'"{path}" is no file of plain weights, and loading it could run code; '
        "ask for a plain state dict or a safetensors file."
    )


_OPENERS = {
    ".safetensors": _safetensors,
    ".npz": _npz,
    **dict.fromkeys((".pt", ".pth", ".bin", ".ckpt"), _torch),
}
