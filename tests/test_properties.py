"""What must hold for any vectors and weights, tried on seeded random ones."""

import numpy as np
import pytest
import safetensors.numpy

from landsift import api
from landsift.models.index.hashing import Hasher
from landsift.models.vectors import unit


@pytest.fixture(params=range(12))
def random(request):
    return np.random.default_rng(request.param)


def test_hamming_distance_follows_the_angle(random):
    vectors = unit(random.normal(size=(400, random.integers(8, 100))).astype("f4"))
    hasher = Hasher.fit(vectors, vectors.mean(axis=0))
    centred = vectors - hasher.centre
    codes = hasher.codes(centred)
    assert (hasher.codes(7 * centred) == codes).mean() > 0.999
    assert (hasher.codes(-centred) == ~codes).all()
    bits = hasher.differing_bits(centred[0], codes)
    angles = np.arccos((unit(centred) @ unit(centred[0])).clip(-1, 1))
    assert np.abs(bits / hasher.bits - angles / np.pi).mean() < 0.03


@pytest.mark.parametrize("method", ["fedavg", "median", "trimmed_mean", "krum", "consensus"])
def test_an_aggregate_lies_among_the_sites_in_any_order(random, tmp_path, method):
    weights = random.normal(size=(random.integers(5, 20), *random.integers(1, 40, 2))).astype("f4")
    files = [tmp_path / f"{number}.npz" for number in range(len(weights))]
    for file, values in zip(files, weights, strict=True):
        np.savez(file, w=values, same=weights[0])

    def aggregate(given):
        api.aggregate_models(given, tmp_path / "a.safetensors", api.AggregateOptions(method))
        return safetensors.numpy.load_file(tmp_path / "a.safetensors")

    found = aggregate(files)
    assert (found["w"].clip(weights.min(axis=0), weights.max(axis=0)) == found["w"]).all()
    assert np.allclose(found["same"], weights[0], atol=1e-5)
    assert np.allclose(
        aggregate(files[::-1])["w"], found["w"], atol=0.01 if method == "consensus" else 1e-5
    )
    if method in ("fedavg", "median"):
        assert np.allclose(
            found["w"], (np.mean if method == "fedavg" else np.median)(weights, 0), atol=1e-5
        )
