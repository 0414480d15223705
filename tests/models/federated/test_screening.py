"""Who is blamed, on made-up class means with the noise of private files."""

import numpy as np
import pytest

from landsift.models.federated.screening import ClassMeans, screen
from landsift.models.vectors import unit

CLASSES, WIDTH = 12, 768
TRUTH = 0.65 * unit(np.random.default_rng(0).normal(size=(CLASSES, WIDTH)))
EVERY = np.arange(CLASSES)


def site(random, size, looks=TRUTH, held=EVERY, shift=0.0):
    noise, sampling = np.full(CLASSES, (0.63 / size) ** 2), np.full(CLASSES, 0.55 / size)
    errors = random.normal(size=TRUTH.shape) * np.sqrt(noise + sampling / WIDTH)[:, None]
    is_held = np.isin(EVERY, held)
    means = (looks + errors + shift * unit(random.normal(size=WIDTH))) * is_held[:, None]
    return ClassMeans(means.astype("f4"), noise * is_held, sampling, is_held)


@pytest.mark.parametrize("size", [20, 2000])
@pytest.mark.parametrize("honest", [2, 9])
@pytest.mark.parametrize(
    ("looks", "disputed"),
    [
        (np.roll(TRUTH, 1, axis=0), EVERY),
        (TRUTH.mean(axis=0), EVERY),
        (TRUTH[[1, 0, *EVERY[2:]]], [0, 1]),
    ],
)
def test_one_wrong_site_alone_is_blamed_whatever_its_size(size, honest, looks, disputed):
    random = np.random.default_rng(1)
    verdict = screen([site(random, size, looks), *(site(random, 20) for _ in range(honest))])
    assert ({n: list(c) for n, c in verdict.wrong.items()}, verdict.disputes) == (
        {0: list(disputed)},
        {},
    )


def test_honest_sites_of_any_size_classes_and_sensor_are_never_blamed():
    random = np.random.default_rng(2)
    for _ in range(100):
        sites = [
            site(
                random,
                random.choice([1, 5, 30, 5000]),
                held=random.permutation(CLASSES)[: random.integers(1, CLASSES + 1)],
                shift=0.4,
            )
            for _ in range(random.integers(2, 7))
        ]
        verdict = screen(sites)
        assert (verdict.wrong, verdict.disputes) == ({}, {})


def test_without_a_majority_nobody_is_blamed_but_the_dispute_is_told():
    random, swapped = np.random.default_rng(3), np.roll(TRUTH, 1, axis=0)
    bystander = site(random, 50, held=[0])
    verdict = screen([site(random, 50), site(random, 5000, swapped), bystander])
    assert (verdict.wrong, list(verdict.disputes)) == ({}, [(0, 1)])
    verdict = screen([site(random, 50, looks) for looks in (TRUTH, TRUTH, swapped, swapped)])
    assert (verdict.wrong, len(verdict.disputes)) == ({}, 4)
