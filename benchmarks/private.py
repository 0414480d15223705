"""What privacy costs: accuracy, rare and absent classes, bytes, and unknown tiles."""

from functools import cache

import numpy as np

from ..api import Examples, LocalOptions
from ..models.federated.private_trial import PrivateTrial
from ..models.scenes.examples import Labelled, embed_examples, find_examples
from ..models.scenes.head import UNKNOWN
from ..models.vectors import unit
from ..progress import silent
from .chips import ENCODER, interval, load
from .common import data, header, row

_DRAWS = 20
_SETTINGS = ((80, 10), (20, 3), (5, 1))
_RARE = 0.02


def main() -> None:
    header("epsilon 8 (%)", "nearest noisy mean", "refined", "LandSift", "of it unknown")
    for name in ("ucmerced", "resisc12"):
        for each, sites in _SETTINGS:
            found = np.transpose([_balanced(name, each, sites, seed) for seed in range(_DRAWS)])
            row(f"{name}, {each} per class over {sites}", *map(interval, found))
    print()
    header("UC Merced, 80 per class over 10", *(f"epsilon {e}" for e in (1, 2, 4, 16)))
    draws = ([_balanced("ucmerced", 80, 10, s, e)[2] for s in range(_DRAWS)] for e in (1, 2, 4, 16))
    row("LandSift", *map(interval, draws))
    print()
    titles = ("precision / recall (%) at 2 %", "tiles given to absent classes (%)")
    header("20 per class over 3", *(f"{t}, {m}" for t in titles for m in ("LandSift", "nearest")))
    for name in ("ucmerced", "resisc12", "anomaly5"):
        hits, found, true, absent, tiles = sum(_rare(name, seed) for seed in range(2 * _DRAWS)).T
        scores = zip(100 * hits / found, 100 * hits / true, strict=True)
        row(name, *(f"{p:.0f} / {r:.0f}" for p, r in scores), *(100 * absent / tiles).round(1))


@cache
def examples_of(name: str) -> tuple[list, Labelled, Labelled]:
    """Return a set's windows, their embeddings as a site makes them, and as a map does."""
    windows = find_examples(Examples(folder=str(data(f"scenes/{name}"))), None, ENCODER, silent)
    return windows, embed_examples(windows, ENCODER, False, silent, independent=True), load(name)[0]


def split(given: Labelled, each: int, random: np.random.Generator) -> tuple[np.ndarray, list]:
    """Return `each` positions of every class, and for each class all its others."""
    members = [
        random.permutation(np.flatnonzero(given.labels == n)) for n in range(len(given.names))
    ]
    return np.concatenate([own[:each] for own in members]), [own[each:] for own in members]


def _predictions(name, train, sites, test, random, epsilon=8):
    """Return the labels by the nearest mean, refined, in full, and in full with unknown."""
    windows, sent, mapped = examples_of(name)
    sender, receiver = (
        PrivateTrial(windows, given, ENCODER, LocalOptions(epsilon=epsilon))
        for given in (sent, mapped)
    )
    model = receiver.pool([sender.send(train[n::sites], random) for n in range(sites)])
    tiles = mapped.vectors[test]
    nearest = (model.whitening.directions(tiles) @ unit(model.sums.means()[0]).T).argmax(axis=1)
    full = [receiver.predict(model, test, flag) for flag in (False, True)]
    return np.array([nearest, model.adapted(tiles).log_probabilities(tiles).argmax(axis=1), *full])


def _balanced(name: str, each: int, sites: int, seed: int, epsilon: float = 8) -> list[float]:
    given, random = examples_of(name)[2], np.random.default_rng(seed)
    train, rest = split(given, each, random)
    test = np.concatenate([own[:20] for own in rest])
    found = _predictions(name, train, sites, test, random, epsilon)
    return [*(found[:3] == given.labels[test]).mean(axis=1), np.mean(found[3] == UNKNOWN)]


def _rare(name: str, seed: int) -> np.ndarray:
    """The scene has four classes and a fifth at 2 %. In anomaly5, it is normal but for the rare."""
    given, random = examples_of(name)[2], np.random.default_rng(seed)
    train, rest = split(given, 20, random)
    rare, *common = random.permutation(len(given.names))[:5]
    if "normal" in given.names:
        common = [given.names.index("normal")]
        rare = random.choice(np.setdiff1d(range(len(given.names)), common))
    test = np.concatenate([rest[number] for number in common])
    test = np.append(rest[rare][: round(_RARE * len(test))], test)
    truth, found = given.labels[test], _predictions(name, train, 3, test, random)[[3, 0]]
    absent = ~np.isin(found, [rare, *common, UNKNOWN])
    counts = ((found == rare) & (truth == rare), found == rare, truth == rare, absent, truth >= 0)
    return np.stack(np.broadcast_arrays(*counts)).sum(axis=2).T
