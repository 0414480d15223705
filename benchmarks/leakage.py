"""What can be learnt of the examples from LandSift's own site files, private and not."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtr, ndtri
from scipy.stats import beta
from sklearn.metrics import roc_auc_score

from ..api import Examples, LocalOptions, train_local_model
from ..models.federated.privacy import noise_scale
from ..models.model_file import ModelFile, read_model
from ..models.scenes.class_sums import ClassSums
from ..models.scenes.examples import Labelled, embed_examples, find_examples
from ..models.scenes.random_features import (
    embeddings_behind,
    projection,
    random_fourier_features,
)
from ..models.scenes.statistics import Statistics
from ..models.scenes.whitening import public_whitening
from ..models.vectors import unit
from ..options.federated import DELTA
from ..progress import silent
from .chips import ENCODER, interval
from .common import data, header, row

_CLASSES = ("beach", "buildings", "forest", "harbor", "river")
_EACH, _FILES, _PAIRS = 20, 10, 300
_FALSE_ALARMS = 0.05
# The cosine of whitened embeddings from which a guess counts as the example.
RECOVERED = 0.99


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        inside, outside = (_copy(Path(folder, str(n)), n * _EACH, _EACH) for n in (0, 1))
        header("100 examples", "read back, with their class", "best cosine", "membership AUC (%)")
        for training, count in (("statistics", 1), ("auto", _FILES)):
            files = [_train(inside, LocalOptions(training)) for _ in range(count)]
            members, others = (embedded(each, training == "auto") for each in (inside, outside))
            cosines = np.array([read_back(file, members) for file in files])
            scores = ([membership(file, each) for each in (members, others)] for file in files)
            aucs = [_auc(*pair) for pair in scores]
            found = (cosines > RECOVERED).sum(axis=1).max()
            row(training, found, f"{cosines.max():.3f}", interval(aucs))
        print()
        header("all other examples known", "found (%)", "most allowed (%)", "epsilon shown")
        for options in (LocalOptions("statistics"), LocalOptions(), LocalOptions(epsilon=1)):
            _audit(Path(folder), options)


def embedded(folder: Path, independent: bool) -> Labelled:
    windows = find_examples(Examples(folder=str(folder)), None, ENCODER, silent)
    return embed_examples(windows, ENCODER, False, silent, independent=independent)


def read_back(file: ModelFile, truth: Labelled) -> np.ndarray:
    """Return for each true example the best cosine of a guess of its class, made from the file."""
    whitening = public_whitening(ENCODER, ENCODER, silent)
    if file.header.kind == "statistics":
        embeddings, labels = _from_span(Statistics.read(file), truth.vectors.shape[1])
        guesses = whitening.directions(embeddings)
    else:  # There is no second moment, so a class's sum is all that points to its examples.
        guesses = unit(ClassSums.read(file).means()[0])
        labels = np.arange(len(guesses))
    same = _rows(file, truth)[:, None] == labels
    return np.where(same, whitening.directions(truth.vectors) @ guesses.T, -1).max(axis=1)


def membership(file: ModelFile, given: Labelled) -> np.ndarray:
    """Score how likely each image is to be an example, knowing only the file and the image."""
    if file.header.kind == "statistics":
        features = random_fourier_features(given.vectors, file.header.frequencies)
        return ((features @ _span(Statistics.read(file))[0]) ** 2).sum(axis=1)
    directions = public_whitening(ENCODER, ENCODER, silent).directions(given.vectors)
    return (directions * ClassSums.read(file).means()[0][_rows(file, given)]).sum(axis=1)


def _rows(file: ModelFile, given: Labelled) -> np.ndarray:
    return np.array([file.header.classes.index(name) for name in given.names])[given.labels]


def _span(statistics: Statistics) -> tuple[np.ndarray, np.ndarray]:
    """Return the axes and the eigenvalues of the second moment, whose span is the examples'."""
    upper, means = np.triu(statistics.scatter).astype(float), statistics.means.astype(float)
    moment = upper + np.triu(upper, 1).T + means.T * statistics.counts @ means
    probes = np.random.default_rng(0).standard_normal(
        (len(moment), 2 * int(statistics.counts.sum()))
    )
    basis = np.linalg.qr(moment @ probes)[0]
    values, axes = np.linalg.eigh(basis.T @ moment @ basis)
    rank = len(values) // 2
    return (basis @ axes[:, -rank:]).astype(np.float32), values[-rank:]


def _from_span(statistics: Statistics, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Find an embedding whose features lie in the span, take it out of the span, and repeat."""
    (axes, values), frequencies = _span(statistics), statistics.means.shape[1] // 2
    matrix, random = projection(width, frequencies), np.random.default_rng(0)
    # Scaled so, the examples' coordinates are orthonormal, and a class's sum picks out its own.
    scaled = (axes / np.sqrt(values)).astype(np.float32)
    sums, left = statistics.counts[:, None] * statistics.means @ scaled, np.eye(len(values))

    def loss(embedding: np.ndarray, basis: np.ndarray) -> tuple[float, np.ndarray]:
        features = random_fourier_features(embedding.astype(np.float32)[None], frequencies)[0]
        rest = features - basis @ (features @ basis)
        (cosines, sines), (first, second) = np.split(features, 2), np.split(rest, 2)
        return float(rest @ rest), 2.0 * (matrix @ (cosines * second - sines * first)).astype(float)

    found = []
    for _ in range(2 * len(values)):
        if not left.shape[1]:
            break
        basis = np.linalg.qr(axes * np.sqrt(values) @ left)[0].astype(np.float32)
        guess = basis @ (basis.T @ statistics.means[random.integers(len(sums))])
        start = embeddings_behind(guess[None], width)[0] + random.normal(0, 0.01, width)
        best = minimize(loss, start, (basis,), "L-BFGS-B", True, options={"ftol": 0, "gtol": 1e-7})
        if best.fun < 1e-5:
            found.append(best.x.astype(np.float32))
            own = random_fourier_features(found[-1][None], frequencies) @ scaled @ left
            left = left @ np.linalg.svd(own)[2][1:].T
    embeddings = np.array(found).reshape(-1, width)
    return embeddings, (random_fourier_features(embeddings, frequencies) @ scaled @ sums.T).argmax(
        1
    )


def _audit(folder: Path, options: LocalOptions) -> None:
    """Make files with and without one image, and tell them apart by the likelihood ratio."""
    is_private = options.training == "auto"
    without, holding = (_copy(folder / f"audit {n}", 0, 5, _CLASSES[:2]) for n in (0, 1))
    shutil.copy(min(data("scenes/ucmerced/airplane").iterdir()), holding / _CLASSES[0] / "0.jpg")
    given, whitening = embedded(holding, is_private), public_whitening(ENCODER, ENCODER, silent)
    target = given.vectors[:1]

    def score(file: ModelFile) -> float:
        if not is_private:
            return float(membership(file, given.subset(np.arange(1)))[0])
        sums = ClassSums.read(file)
        along = sums.sums[0] @ whitening.directions(target)[0]
        return float(along / sums.noise[0, 0] + sums.sizes[0] / sums.noise[0, 1])

    count = _PAIRS if is_private else 1  # Statistics are the same each time.
    absent, present = (
        np.array([score(_train(each, options)) for _ in range(count)])
        for each in (without, holding)
    )
    hits = present > np.quantile(absent, 1 - _FALSE_ALARMS)
    if not is_private:
        row(options.training, f"{100 * hits.mean():.0f}", "no limit", "no limit")
        return
    allowed = ndtr(ndtri(_FALSE_ALARMS) + 1 / noise_scale(options.epsilon, DELTA))
    # Clopper-Pearson bounds at 97.5 % each.
    least = beta.ppf(0.025, hits.sum(), count - hits.sum() + 1)
    most = beta.ppf(0.975, _FALSE_ALARMS * count + 1, (1 - _FALSE_ALARMS) * count)
    shown = max(np.log((least - DELTA) / most), 0)
    row(f"epsilon {options.epsilon:g}", interval(hits), f"{100 * allowed:.1f}", f"{shown:.2f}")


def _auc(members: np.ndarray, others: np.ndarray) -> float:
    return roc_auc_score([1] * len(members) + [0] * len(others), np.append(members, others))


def _train(folder: Path, options: LocalOptions) -> ModelFile:
    path = folder.with_suffix(".safetensors")
    train_local_model(Examples(folder=str(folder)), path, options=options)
    return read_model(path)


def _copy(folder: Path, start: int, count: int, classes: tuple[str, ...] = _CLASSES) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    for name in classes:
        (folder / name).mkdir(parents=True)
        images = sorted(data(f"scenes/ucmerced/{name}").iterdir())
        for number in np.random.default_rng(0).permutation(len(images))[start : start + count]:
            shutil.copy(images[number], folder / name)
    return folder
