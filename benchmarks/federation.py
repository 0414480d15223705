"""The federated paper's tables on UC Merced, with our encoder, over five seeds."""

from functools import cache

import numpy as np

from ..api import GraphOptions, LocalOptions, SimulationOptions
from ..models.federated.federation import Federation
from ..models.federated.private_trial import PrivateTrial
from ..options.results import Run
from .chips import ENCODER, load
from .common import header, row
from .private import examples_of

_SHARES = (50, 80)
_METHODS = ("one_exchange", "fedavg", "fedprox", "consensus")
_SEEDS = range(5)
_CHIP_BYTES = 3 * 256**2


def main() -> None:
    header(
        "10 clients (%)", *(f"{s} %, {split}" for s in _SHARES for split in ("IID", "Dirichlet"))
    )
    for method in ("central", *_METHODS):
        cells = (
            _accuracy(method, s, split=split) for s in _SHARES for split in ("iid", "dirichlet")
        )
        row(method, *cells)
    print()
    header(
        "10 clients, 80 %", "ground (MB)", "between satellites (MB)", "energy (J)", "of FedAvg's"
    )
    windows, _, given = examples_of("ucmerced")
    trial = PrivateTrial(windows, given, ENCODER, LocalOptions())
    private = Federation(given, SimulationOptions(), _CHIP_BYTES, trial).run("private")[0]
    for run in (*(_runs(method, 80)[0] for method in ("central", *_METHODS)), private):
        method, fedavg = run.method, _runs("fedavg", 80)[0]
        sent = (f"{count / 1e6:.1f}" for count in (run.ground_bytes, run.link_bytes))
        row(method, *sent, f"{run.joules:.0f}", f"{run.joules / fedavg.joules:.0%}")
    print()
    header("consensus rounds", 1, 5, 10, 15)
    for share in _SHARES:
        for split in ("iid", "dirichlet"):
            cells = (_accuracy("consensus", share, split=split, steps=t) for t in (1, 5, 10, 15))
            row(f"{share} %, {split}", *cells)
    print()
    header("clients", *range(2, 11))
    for share in _SHARES:
        for method in _METHODS:
            row(f"{share} %, {method}", *(_accuracy(method, share, n) for n in range(2, 11)))


def _accuracy(
    method: str, share: int, clients: int = 10, split: str = "iid", steps: int = 10
) -> str:
    runs = _runs(method, share, clients, split, steps)
    return f"{100 * np.mean([run.accuracies[-1] for run in runs]):.2f}"


@cache
def _runs(
    method: str, share: int, clients: int = 10, split: str = "iid", steps: int = 10
) -> list[Run]:
    settings = {"train_share": share, "split": split, "graph": GraphOptions(rounds=steps)}
    options = (SimulationOptions(clients=clients, seed=seed, **settings) for seed in _SEEDS)
    return [Federation(_ucmerced(), each, _CHIP_BYTES).run(method)[0] for each in options]


@cache
def _ucmerced():
    return load("ucmerced")[0]
