"""One site with shuffled labels, and honest sites that differ, through Aggregate models."""

import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from ..api import AggregateOptions, aggregate_models
from ..models.federated.ground import Footprints
from ..models.federated.release import release_sums
from ..models.model_file import Budget, Header, read_model, write_model
from ..models.scenes.class_sums import ClassSums
from ..models.scenes.classify import federated_model
from ..models.scenes.examples import Labelled
from ..models.scenes.random_features import FREQUENCIES
from ..models.scenes.statistics import Statistics
from ..models.scenes.whitening import public_whitening
from ..options.federated import DELTA
from ..progress import silent
from . import chips
from .chips import ENCODER, interval
from .common import header, row
from .private import split

_DRAWS = {"private": 10, "statistics": 2}
_HONEST_DRAWS = {"private": 200, "statistics": 5}
load = cache(chips.load)
_COMMON = {
    "ucmerced": ("agricultural", "forest", "river", "denseresidential", "buildings"),
    "resisc12": ("farmland", "forest", "river", "residential", "industrial_area"),
    "eurosat": ("AnnualCrop", "Forest", "River", "Residential", "Industrial"),
}


def main() -> None:
    header(
        "UC Merced (%)", "all honest", "one wrong, plain mean", "one wrong, auto", "it alone named"
    )
    for kind in _DRAWS:
        for sites, each in ((3, 20), (10, 80)) if kind == "private" else ((3, 80),):
            for fault in ("names shuffled", "labels shuffled", "two swapped"):
                for times in (1, 100):
                    draws = (
                        _spoilt(kind, sites, each, fault, times, s) for s in range(_DRAWS[kind])
                    )
                    *accuracies, named = np.transpose(list(draws))
                    title = f"{kind}, {each} per class over {sites}, {fault}, x{times}"
                    row(title, *map(interval, accuracies), f"{named.sum():.0f} of {len(named)}")
    print()
    header("honest sites: runs that drop or accuse one", *_HONEST_DRAWS)
    for layout in (_unequal, _disjoint, _skewed, _other_sensors):
        runs = ([_alarm(kind, layout, s) for s in range(n)] for kind, n in _HONEST_DRAWS.items())
        row(layout.__doc__, *(f"{sum(alarms)} of {len(alarms)}" for alarms in runs))


def _aggregate(kind, sites, random, methods=("auto",)):
    """Each site is its examples and how many times they count. Yield each result and its model."""
    whitening = public_whitening(ENCODER, ENCODER, silent)
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.safetensors") for number in range(len(sites))]
        for path, (given, times) in zip(paths, sites, strict=True):
            rows, labels = np.unique(given.labels, return_inverse=True)
            names, count = tuple(given.names[number] for number in rows), len(labels)
            if kind == "statistics":
                found = Statistics.of(given.vectors, labels, len(rows), FREQUENCIES).weighted(times)
                counts, tensors = tuple(found.counts.astype(int).tolist()), found.tensors()
                own = Header(kind, ENCODER, names, counts, None, FREQUENCIES)
            else:
                apart = Footprints(np.arange(64 * count).reshape(count, -1), np.ones(count))
                examples = (whitening.directions(given.vectors), labels, len(rows), apart, 8)
                once, exact = (
                    release_sums(*examples, n)[0] for n in (random.standard_normal, np.zeros)
                )
                more = (times - 1) * exact.sums, (times - 1) * exact.sizes
                sums = ClassSums(once.sums + more[0], once.sizes + more[1], once.noise)
                counts = tuple(sums.likely_sizes().round().astype(int).tolist())
                own = Header("sums", ENCODER, names, counts, privacy=Budget(8, DELTA, 8))
                tensors = sums.tensors() | {"centre": whitening.centre}
            write_model(path, own, tensors)
        for method in methods:
            output = Path(folder, "joint.safetensors")
            yield aggregate_models(paths, output, AggregateOptions(method)), read_model(output)


def _accuracy(file, test: Labelled) -> float:
    model = federated_model(file, ENCODER, test.vectors.shape[1], silent).adapted(test.vectors)
    found = np.array(file.header.classes)[model.log_probabilities(test.vectors).argmax(axis=1)]
    return float(np.mean(found == np.array(test.names)[test.labels]))


def _spoilt(kind: str, count: int, each: int, fault: str, times: int, seed: int) -> list[float]:
    given, random = load("ucmerced")[0], np.random.default_rng(seed)
    train, rest = split(given, each, random)
    test = given.subset(np.concatenate([own[:20] for own in rest]))
    *honest, last = (given.subset(train[number::count]) for number in range(count))
    order = np.arange(len(given.names))
    pair = random.choice(order, 2, replace=False)
    order[pair] = pair[::-1]
    labels = {
        "names shuffled": random.permutation(order)[last.labels],
        "labels shuffled": random.permutation(last.labels),
        "two swapped": order[last.labels],
    }[fault]
    others, wrong = [(site, 1) for site in honest], Labelled(last.names, labels, last.vectors)
    [(_, clean)] = _aggregate(kind, [*others, (last, times)], random)
    (_, plain), (result, model) = _aggregate(
        kind, [*others, (wrong, times)], random, ("fedavg", "auto")
    )
    named = [site.is_outlier for site in result.sites] == [False] * (count - 1) + [True]
    return [*(_accuracy(file, test) for file in (clean, plain, model)), named]


def _alarm(kind: str, layout, seed: int) -> bool:
    random = np.random.default_rng(seed)
    [(result, _)] = _aggregate(kind, layout(load("ucmerced")[0], random), random)
    return any("contradict" in warning for warning in result.warnings)


def _unequal(given, random):
    """5, 5 and 9,000 per class, of 2 to 21 classes"""
    classes = random.permutation(len(given.names))[: random.integers(2, 22)]
    members = np.array([random.permutation(np.flatnonzero(given.labels == n)) for n in classes])
    parts = np.split(members, [5, 10], axis=1)
    return [(given.subset(p.ravel()), times) for p, times in zip(parts, (1, 1, 100), strict=True)]


def _disjoint(given, random):
    """four sites with classes of their own"""
    groups = np.array_split(random.permutation(len(given.names)), 4)
    return [(given.subset(np.flatnonzero(np.isin(given.labels, own))), 1) for own in groups]


def _skewed(given, random):
    """six sites, Dirichlet 0.5"""
    shares = random.dirichlet([0.5] * 6, len(given.names)).cumsum(axis=1)
    owners = (random.random(len(given.labels))[:, None] > shares[given.labels]).sum(axis=1)
    return [(given.subset(np.flatnonzero(owners == n)), 1) for n in np.unique(owners)]


def _other_sensors(_, random):
    """two sites from one set and one from another, on 2 to 5 common classes"""
    usual, other = random.permutation(list(_COMMON))[:2]
    classes, each, sites = (
        random.permutation(5)[: random.integers(2, 6)],
        random.integers(8, 50),
        [],
    )
    for name, part in ((usual, 0), (usual, 1), (other, 0)):
        given = load(name)[0]
        members = [
            np.flatnonzero(given.labels == given.names.index(_COMMON[name][n])) for n in classes
        ]
        chosen = np.concatenate([random.permutation(own[part::2])[:each] for own in members])
        sites.append(
            (Labelled(list(_COMMON["resisc12"]), classes.repeat(each), given.vectors[chosen]), 1)
        )
    return sites
