import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from landsift.api import (
    AggregateOptions,
    GraphOptions,
    LabelledRegions,
    LandSiftError,
    Region,
    aggregate_models,
)

COUNTS = np.array([5, 500, 40, 12, 90, 7, 230, 61])
WEIGHTS = np.random.default_rng(0).normal(size=(8, 50))
EXACT = COUNTS @ WEIGHTS / COUNTS.sum()


@pytest.fixture
def run(tmp_path):
    paths, output = [tmp_path / f"s{n}.safetensors" for n in range(8)], tmp_path / "o.safetensors"
    for path, values, count in zip(paths, WEIGHTS, COUNTS, strict=True):
        save_file({"w": values}, path, {"num_examples": str(count)})

    def run(seed=0, **graph):
        options = AggregateOptions("consensus", graph=GraphOptions(**graph), seed=seed)
        result = aggregate_models(paths, output, options, tmp_path / "report.html")
        return result, load_file(output)["w"]

    return run


@pytest.mark.parametrize("topology", ["geometric", "ring", "complete"])
def test_it_reaches_the_sample_weighted_mean_within_its_bound(run, topology):
    for seed, rounds in enumerate((1, 2, 5, 15, None)):
        result, found = run(seed, topology=topology, rounds=rounds)
        distance = np.linalg.norm(found - EXACT)
        assert result.consensus.distance == pytest.approx(distance, abs=1e-7)
        assert distance <= result.consensus.bound + 1e-7
    assert distance < 0.005 * np.linalg.norm(EXACT)


def test_it_equals_passing_the_weights_round_a_ring_and_names_who_is_missed(run):
    result, found = run(topology="ring", rounds=2)
    held = np.column_stack([COUNTS, COUNTS[:, None] * WEIGHTS])
    for _ in range(2):
        held = (np.roll(held, 1, axis=0) + held + np.roll(held, -1, axis=0)) / 3
    node = held[result.consensus.node]
    np.testing.assert_allclose(found, node[1:] / node[0])
    assert sum("is not in the model" in warning for warning in result.warnings) == 3


def test_places_are_linked_by_range_and_none_is_dropped(run):
    longitudes = [179, -180, -179, -178, -177, -176, -175, -170]  # A degree is 111 km here.
    points = tuple(
        Region({"type": "Point", "coordinates": [x, 0]}, "EPSG:4326") for x in longitudes
    )
    places = LabelledRegions(points[::-1], tuple(f"S{n}" for n in range(8))[::-1])
    with pytest.raises(LandSiftError, match=r"cannot reach s7.safetensors; .* at least 556 km"):
        run(places=places, range_km=120)
    links = run(places=places)[0].consensus.graph.links
    assert [pair for pair in links if 7 in pair] == [[6, 7]]
    with pytest.raises(LandSiftError, match="7 points for 8 sites"):
        run(places=LabelledRegions(points[1:], ("",) * 7))
