"""A classifier from noisy class means, cleaned with the unlabelled tiles of the scene to map.

Noise is spread over all directions and classes differ in few, which the scene shows. So the means
are shrunk onto its principal components, and a few rounds of expectation-maximisation fit a linear
discriminant. This uses nothing of the sites but their files, and so costs no privacy.

Unless a comment says otherwise, each constant is rounded from a coordinate search on resisc12,
anomaly5 and their union with EuroSAT: on balanced scenes, scenes of one class, scenes of 24 tiles,
and scenes with a class at 2 %.
"""

from __future__ import annotations

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import csr_array
from scipy.special import softmax

from ..vectors import Vectors, unit
from .head import Head

_ROUNDS = 4
# Principal components: a number, plus some per class, but at most a share of the tiles.
_COMPONENTS, _COMPONENTS_PER_CLASS, _COMPONENTS_PER_TILE = 50, 4, 0.3
# The share of the scene's variance that is taken to lie between classes.
_BETWEEN = 0.3
_RIDGE, _SHARPNESS = 0.002, 0.7
# A sent mean counts as this many tiles, and as more once its noise is below this variance.
_PRIOR_TILES, _LOW_NOISE = 15, 0.001
# The weight of the plain cosine to a sent mean, and within that of the class's name.
_COSINE_WEIGHT, _NAME_WEIGHT = 15, 1.7
_NEIGHBOURS, _NEIGHBOUR_WEIGHT = 10, 4
# A class loses this much score per unit of misfit, beyond so many deviations of the noise.
_MISFIT_PENALTY, _MISFIT_DEVIATIONS = 35, 1.7
# The weight of the misfit outside the principal components, which is mostly noise.
_OUTER_WEIGHT = 0.2
# The misfit of this share of the tiles counts as usual, as other sensors shift every class.
_USUAL_SHARE = 0.3
# Keeps a mean without noise from dividing by zero.
_MIN_VARIANCE = 1e-5


def refine(means: Vectors, variances: Vectors, names: Vectors, tiles: Vectors) -> Head:
    """Return a head on whitened directions. It does not assume that all classes are present.

    Args:
        means: (classes, d) as sent.
        variances: (classes,) of the noise on each number of a mean.
        names: (classes, d) what the names mean to the encoder; zero where they say nothing.
        tiles: (n, d) unit vectors, a sample of the scene.
    """
    count, centre, noise = len(means), tiles.mean(axis=0), variances.clip(_MIN_VARIANCE)[:, None]
    axes, spreads = _principal_components(tiles - centre, count)
    points, neighbours = (tiles - centre) @ axes.T, _mutual_neighbours(unit(tiles - centre))
    prior = _denoised((means - centre) @ axes.T, noise, names @ axes.T, spreads)
    prior_tiles = _PRIOR_TILES * (1 + _LOW_NOISE / noise)
    # Names count as far as they point the way of the means, so that "class 1" does no harm.
    fit = (unit(means - means.mean(axis=0)) * unit(names - names.mean(axis=0))).sum(axis=1).mean()
    cosine = _COSINE_WEIGHT * (unit(means) + _NAME_WEIGHT * max(fit, 0) * names)
    shares, scatter = np.zeros((len(tiles), count), np.float32), points.T @ points
    for number in range(_ROUNDS + 1):
        sizes, sums = shares.sum(axis=0)[:, None] + 1e-6, shares.T @ points
        centres = (sums + prior_tiles * prior) / (sizes + prior_tiles)
        within = (scatter - sums.T @ (sums / sizes)) / len(tiles)
        duals = _SHARPNESS * np.linalg.solve(within + _RIDGE * np.eye(len(axes)), centres.T).T
        weight = (duals @ axes + cosine).astype(np.float32)
        bias = -duals @ (axes @ centre) - (duals * centres).sum(axis=1) / 2
        scores = tiles @ weight.T + bias
        if number:
            # A class without tiles is judged by those that it scores best.
            members = shares + 1e-3 * softmax(scores, axis=0)
            misfit = _misfit(means, noise[:, 0], members, tiles, axes, float(np.trace(within)))
            change = np.log(sizes[:, 0] + 1) - _MISFIT_PENALTY * misfit
            bias, scores = bias + change, scores + change
        votes = neighbours @ softmax(scores, axis=1)
        shares = softmax(scores + _NEIGHBOUR_WEIGHT * votes, axis=1).astype(np.float32)
    return Head(weight, bias.astype(np.float32))


def _principal_components(centred: Vectors, classes: int) -> tuple[Vectors, Vectors]:
    """Return (components, d) unit axes and the variance along each."""
    wanted = min(_COMPONENTS + _COMPONENTS_PER_CLASS * classes, _COMPONENTS_PER_TILE * len(centred))
    width = centred.shape[1]
    leading = (max(width - max(int(wanted), 1), 0), width - 1)
    spreads, axes = eigh(centred.T @ centred / len(centred), subset_by_index=leading)
    return axes.T, spreads.clip(1e-9)


def _mutual_neighbours(directions: Vectors) -> csr_array:
    """Return an (n, n) matrix that averages over the tiles that are among each other's nearest."""
    count, similarities = len(directions), directions @ directions.T
    np.fill_diagonal(similarities, -2)
    wanted = max(min(_NEIGHBOURS, count // 8), 1)  # An eighth leaves a small class its own.
    near = np.zeros((count, count), bool)
    np.put_along_axis(near, np.argpartition(-similarities, wanted - 1)[:, :wanted], True, axis=1)
    mutual = near & near.T
    return csr_array(mutual / (mutual.sum(axis=1, keepdims=True) + 1))


def _denoised(offsets: Vectors, noise: Vectors, names: Vectors, spreads: Vectors) -> Vectors:
    """Wiener-filter (classes, components) means towards what their names predict."""
    signal = _BETWEEN * spreads
    predictors, weights = np.stack([names, names * np.sqrt(spreads)], -1), (signal + noise) ** -0.5
    design = (predictors * weights[..., None]).reshape(-1, 2)
    expected = predictors @ np.linalg.lstsq(design, (offsets * weights).ravel())[0]
    return np.asarray(expected + (offsets - expected) * signal / (signal + noise))


def _misfit(
    means: Vectors, noise: Vectors, members: Vectors, tiles: Vectors, axes: Vectors, within: float
) -> Vectors:
    """Return how much further each sent mean lies from the mean of its tiles than noise explains.

    A class that the scene lacks takes a part of a similar one, and shows itself in this way.
    """
    sizes, centre = members.sum(axis=0), tiles.mean(axis=0)
    weights, width = members / sizes, tiles.shape[1]
    gaps = means - weights.T @ tiles
    axes = np.vstack([axes, unit(centre - centre @ axes.T @ axes)])
    inner = ((gaps @ axes.T) ** 2).sum(axis=1) - len(axes) * noise
    outer = (gaps**2).sum(axis=1) - width * noise - inner
    misfit = inner + _OUTER_WEIGHT * outer - within * (weights**2).sum(axis=0)
    order = np.argsort(misfit)
    usual = misfit[order][np.searchsorted(sizes[order].cumsum(), _USUAL_SHARE * sizes.sum())]
    deviation = np.sqrt(2 * (len(axes) + _OUTER_WEIGHT**2 * width)) * noise
    return np.asarray((misfit - usual - _MISFIT_DEVIATIONS * deviation).clip(0))
