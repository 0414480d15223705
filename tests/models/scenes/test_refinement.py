"""Noisy class means refined on a scene, with made-up embeddings of few directions."""

import numpy as np
import pytest

from landsift.models.scenes.random_features import embeddings_behind, random_fourier_features
from landsift.models.scenes.refinement import refine
from landsift.models.vectors import unit

CLASSES, WIDTH, NOISE = 12, 768, 0.07


def trial(seed, sizes):
    """Return the true labels of a scene, those of the nearest noisy mean, and the refined ones."""
    random = np.random.default_rng(seed)
    centres, ways = (unit(random.normal(size=(n, WIDTH))) for n in (CLASSES, 40))

    def tiles(labels):
        return unit(0.7 * centres[labels] + 0.11 * random.normal(size=(len(labels), 40)) @ ways)

    centres = unit(centres + 1.5 * centres[0, ::-1] + centres[np.arange(CLASSES) // 2 * 2])
    means = np.array([tiles(np.full(20, n)).mean(axis=0) for n in range(CLASSES)])
    means = (means + random.normal(0, NOISE, means.shape)).astype("f4")
    labels = np.arange(len(sizes)).repeat(sizes)
    scene = tiles(labels).astype("f4")
    head = refine(means, np.full(CLASSES, NOISE**2, "f4"), 0 * means, scene)
    return labels, (scene @ unit(means).T).argmax(axis=1), head.classify(scene)[0]


def test_refining_removes_most_errors_of_the_nearest_mean():
    truth, nearest, refined = np.hstack([trial(seed, [30] * CLASSES) for seed in range(5)])
    assert np.mean(refined != truth) < 0.5 * np.mean(nearest != truth)


def test_a_class_at_two_percent_is_found_but_not_blown_up():
    sizes = [150, 0, 150, 0, 150, 0, 9]
    truth, nearest, refined = np.hstack([trial(seed, sizes) for seed in range(10)])
    assert np.mean(refined[truth == 6] == 6) > 0.6
    assert np.mean(refined == 6) < 0.03
    invented = [np.mean(~np.isin(found, truth)) for found in (nearest, refined)]
    assert invented[1] < invented[0]


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_scene_of_almost_no_tiles_is_still_mapped(count):
    means = unit(np.random.default_rng(0).normal(size=(3, 64)).astype("f4"))
    head = refine(0.7 * means, np.zeros(3, "f4"), 0 * means, means[[1] * count])
    assert head.classify(means[[1]])[0].tolist() == [1]


def test_mean_embeddings_come_back_from_mean_features():
    random = np.random.default_rng(0)
    vectors = unit(random.normal(size=WIDTH) + 0.5 * random.normal(size=(30, WIDTH))).astype("f4")
    features = random_fourier_features(vectors, 1400).mean(axis=0, keepdims=True)
    assert np.linalg.norm(embeddings_behind(features, WIDTH) - vectors.mean(axis=0)) < 0.03
