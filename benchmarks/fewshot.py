"""Few-shot accuracy on balanced episodes, and with one class rare, beside plain prototypes."""

from dataclasses import replace
from itertools import islice

import numpy as np

from ..models.fewshot.episodes import draw_episodes
from ..models.fewshot.learner import Learner
from ..models.scenes.examples import Labelled
from ..models.scenes.head import UNKNOWN
from ..models.scenes.sample import SceneSample
from ..models.vectors import unit
from .chips import default_learner, interval, load
from .common import header, row

EPISODES = 600
_SETS = ("ucmerced", "resisc12", "eurosat", "anomaly5")
_RARE = 0.02


def main() -> None:
    learner, sets = default_learner(), {name: load(name) for name in _SETS}
    header("5-way (%)", "LandSift", "of it unknown", "names 1 to 5", "plain prototypes")
    for name, shots in [*((name, 1) for name in _SETS), ("anomaly5", 5)]:
        row(f"{name}, {shots}-shot", *_balanced(learner, *sets[name], shots))
    print()
    header("precision / recall (%) at 2 %", "LandSift", "plain, centred", "plain, uncentred")
    for name in ("anomaly5", "resisc12"):
        for shots in (1, 5):
            row(f"{name}, {shots}-shot", *_rare(learner, *sets[name], shots))
    print()
    header("1-shot, a stranger in the scene", "strangers called unknown (%)")
    for name, other in (("ucmerced", "resisc12"), ("anomaly5", "ucmerced")):
        row(f"{name}, with a class of {other}", _strangers(learner, *sets[name], sets[other][0]))


def _ours(learner: Learner, support: Labelled, scene: np.ndarray) -> np.ndarray:
    return learner.fit(support, SceneSample(scene))[1].classify(scene)[0]


def _plain(support: Labelled, scene: np.ndarray, centre: np.ndarray | int) -> np.ndarray:
    sums = np.eye(len(support.names))[support.labels].T @ unit(support.vectors - centre)
    return ((scene - centre) @ unit(sums).T).argmax(axis=1)


def _support(given: Labelled, classes: np.ndarray, positions: np.ndarray) -> Labelled:
    labels = np.arange(len(classes)).repeat(positions.shape[1])
    return Labelled([given.names[n] for n in classes], labels, given.vectors[positions.ravel()])


def _episodes(given: Labelled, groups: np.ndarray, shots: int, queries: int = 15):
    classes = range(len(given.names))
    return islice(draw_episodes(given.labels, classes, 5, shots, queries, 1, groups), EPISODES)


def _balanced(learner: Learner, given: Labelled, groups: np.ndarray, shots: int) -> list[str]:
    results = []
    for episode in _episodes(given, groups, shots):
        support = _support(given, episode.classes, episode.support)
        scene, truth = given.vectors[episode.queries], episode.answers
        ours = _ours(learner, support, scene)
        numbered = _ours(learner, replace(support, names=list("12345")), scene)
        plain = _plain(support, scene, given.vectors.mean(axis=0))
        results.append(
            np.mean([ours == truth, ours == UNKNOWN, numbered == truth, plain == truth], 1)
        )
    return [interval(column) for column in np.transpose(results)]


def _rare(learner: Learner, given: Labelled, groups: np.ndarray, shots: int) -> list[str]:
    """One class is cut down to 2 % of the scene. In anomaly5, all the rest is normal."""
    counts = np.zeros((3, 3))
    for episode in _episodes(given, groups, shots, queries=200):
        places = np.arange(5)
        if "normal" in given.names:
            normal = int(np.argmax(episode.classes == given.names.index("normal")))
            places = np.array([int(normal == 0), normal])
        common = episode.queries[np.isin(episode.answers, places[1:])]
        rare = episode.queries[episode.answers == places[0]][: round(_RARE * len(common))]
        support = _support(given, episode.classes[places], episode.support[places])
        scene = given.vectors[np.append(rare, common)]
        answers = (
            _ours(learner, support, scene),
            _plain(support, scene, scene.mean(axis=0)),
            _plain(support, scene, 0),
        )
        counts += [((a[: len(rare)] == 0).sum(), (a == 0).sum(), len(rare)) for a in answers]
    return [f"{100 * hits / found:.1f} / {100 * hits / true:.1f}" for hits, found, true in counts]


def _strangers(learner: Learner, given: Labelled, groups: np.ndarray, other: Labelled) -> str:
    random, found = np.random.default_rng(0), []
    for episode in _episodes(given, groups, 1):
        kind = other.vectors[other.labels == random.integers(len(other.names))]
        scene = np.vstack([random.permutation(kind)[:8], given.vectors[episode.queries]])
        labels = _ours(learner, _support(given, episode.classes, episode.support), scene)
        found.append(np.mean(labels[:8] == UNKNOWN))
    return interval(found)
