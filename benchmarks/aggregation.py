"""Ten ResNet-50 files through LandSift, beside loading them and calling Flower.

Each runs in a process of its own, writes its result, and is timed after its imports.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from .common import header, row, run_process

_SITES = 10
_METHODS = ("fedavg", "median", "trimmed_mean", "krum")


def main() -> None:
    header("method", "LandSift", "Flower", "faster by", "memory", "largest difference")
    with tempfile.TemporaryDirectory() as folder:
        _write_sites(Path(folder))
        for method in _METHODS:
            (ours, our_gb), (theirs, their_gb) = (
                _measure(w, method, folder) for w in ("ours", "flower")
            )
            first, second = (
                load_file(Path(folder, f"{w}.safetensors")) for w in ("ours", "flower")
            )
            gap = max(np.abs(first[name] - second[name]).max() for name in first)
            times = (f"{ours:.2f} s, {our_gb:.2f} GB", f"{theirs:.2f} s, {their_gb:.2f} GB")
            row(method, *times, f"{theirs / ours:.1f}x", f"{our_gb / their_gb:.0%}", f"{gap:.0e}")


def _write_sites(folder: Path) -> None:
    import timm

    state, random = timm.create_model("resnet50").state_dict(), np.random.default_rng(0)
    for site in range(_SITES):
        tensors = {name: tensor.numpy() for name, tensor in state.items()}
        for name, values in tensors.items():
            if values.dtype.kind == "f":
                tensors[name] = values + 0.01 * random.standard_normal(values.shape, np.float32)
        save_file(tensors, folder / f"site{site}.safetensors", {"num_examples": str(100 + site)})


def _measure(who: str, method: str, folder: str) -> tuple[float, float]:
    runs = [run_process([sys.executable, "-m", __name__, who, method, folder]) for _ in range(3)]
    return statistics.median(float(run[2].split()[-1]) for run in runs), max(run[1] for run in runs)


def _ours(method: str, files: list[Path], output: Path) -> float:
    from ..api import AggregateOptions, aggregate_models

    start = time.perf_counter()
    aggregate_models(files, output, AggregateOptions(method))
    return start


def _flower(method: str, files: list[Path], output: Path) -> float:
    from flwr.server.strategy import aggregate as flower

    start, states = time.perf_counter(), [load_file(file) for file in files]
    names = list(states[0])
    results = [([state[name] for name in names], 100 + n) for n, state in enumerate(states)]
    combined = {
        "fedavg": lambda: flower.aggregate(results),
        "median": lambda: flower.aggregate_median(results),
        "trimmed_mean": lambda: flower.aggregate_trimmed_avg(results, 0.2),
        "krum": lambda: flower.aggregate_krum(results, 1, 0),
    }[method]()
    save_file({name: np.asarray(a) for name, a in zip(names, combined, strict=True)}, output)
    return start


if __name__ == "__main__":
    who, method, folder = sys.argv[1:]
    run, files = _ours if who == "ours" else _flower, sorted(Path(folder).glob("site*"))
    start = run(method, files, Path(folder, f"{who}.safetensors"))
    print(time.perf_counter() - start)
