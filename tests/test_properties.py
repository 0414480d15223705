"""What must hold for any input, tried on seeded random ones."""

import json
import shutil
import traceback
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from landsift import api
from landsift.imagery.fingerprint import sampled_digest
from landsift.models.index.hashing import Hasher
from landsift.models.vectors import unit
from landsift.tests import town

STORED = Path(__file__).parent / "models"
ODD_VALUES = (
    0,
    -1,
    3,
    2**31,
    2**70,
    1e300,
    0.5,
    "",
    "..",
    "\0",
    "/dev/zero",
    None,
    [],
    [0],
    [[]],
    {},
)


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


def altered(value):
    """Yield copies of a JSON value, each with one part replaced by something odd."""
    yield from ODD_VALUES
    items = (
        value.items()
        if isinstance(value, dict)
        else enumerate(value[:1])
        if isinstance(value, list)
        else ()
    )
    for key, inner in items:
        for other in altered(inner):
            (copy := value.copy())[key] = other
            yield copy


def assert_survives(attempts, use):
    """Each attempt works, or ends in a message for users."""
    found = set()
    for attempt in attempts:
        try:
            with suppress(api.LandSiftError):
                use(attempt)
        except Exception as error:  # noqa: BLE001 - all are reported together
            *_, place = (
                f
                for f in traceback.extract_tb(error.__traceback__)
                if "site-packages" not in f.filename
            )
            found.add(f"{place.name}, line {place.lineno}: {error!r:.70}")
    assert not found, "\n".join(sorted(found))


@pytest.fixture(params=[1, 2])
def stored_index(request, tmp_path):
    return (
        shutil.copytree(STORED / "index" / f"format_{request.param}", tmp_path / "copy")
        / "a.landsift"
    )


def use_index(index):
    result = api.search_similar(index, api.Query(image=str(index.with_name("a.png"))))
    api.render_thumbnails(index, [hit.tile for hit in result.hits])


def test_an_altered_manifest_answers_or_is_refused(stored_index):
    def use(manifest):
        stored_index.write_text(json.dumps(manifest))
        use_index(stored_index)

    assert_survives(altered(json.loads(stored_index.read_bytes())), use)


def test_altered_data_with_a_fitting_digest_answers_or_is_refused(stored_index):
    manifest, random = json.loads(stored_index.read_bytes()), np.random.default_rng(0)

    def use(entry):
        file = stored_index.with_name("a.landsift.data") / entry["name"]
        whole, digest = file.read_bytes(), entry["digest"]
        content = np.frombuffer(whole, np.uint8).copy()
        places = random.integers(len(content), size=max(len(content) // random.choice([9, 99]), 2))
        content[places] = random.integers(256, size=len(places))
        file.unlink()  # A search has it mapped.
        file.write_bytes(content)
        entry["digest"] = sampled_digest(file, 2**23)
        stored_index.write_text(json.dumps(manifest))
        try:
            with np.errstate(all="ignore"):
                use_index(stored_index)
        finally:
            file.unlink()
            file.write_bytes(whole)
            entry["digest"] = digest

    entries = [manifest["hash"], *manifest["shards"], manifest.get("model"), manifest.get("keys")]
    assert_survives([*filter(None, entries)] * 15, use)


def test_no_truncated_index_opens(stored_index):
    for file in (stored_index, *stored_index.with_name("a.landsift.data").iterdir()):
        whole = file.read_bytes()
        for length in np.random.default_rng(0).integers(len(whole) - 2, size=5):
            file.write_bytes(whole[:length])
            with pytest.raises(api.LandSiftError, match="is damaged"):
                api.prepare_search(stored_index)
        file.write_bytes(whole)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", ["few_shot", "federated"])
def test_an_altered_or_truncated_model_maps_or_is_refused(name, burnt, tmp_path):
    stored, path = (
        STORED / "scenes" / "format_1" / f"{name}.safetensors",
        tmp_path / "a.safetensors",
    )
    whole, tensors = stored.read_bytes(), safetensors.numpy.load_file(stored)
    metadata = json.loads(whole[8 : 8 + int.from_bytes(whole[:8], "little")])["__metadata__"]

    def use(content):
        path.write_bytes(content)
        with suppress(api.LandSiftError):
            api.aggregate_models([path, stored], tmp_path / "b.safetensors")
        api.classify_scenes(town.scene(burnt), path)

    headers = ({"landsift": json.dumps(h)} for h in altered(json.loads(metadata["landsift"])))
    attempts = [safetensors.numpy.save(tensors, header) for header in headers]
    for key, tensor in tensors.items():
        odd = (
            tensor[:1],
            tensor[None],
            tensor[:0],
            tensor.astype("i1"),
            tensor.astype("f8") * 1e99,
        )
        attempts += [safetensors.numpy.save(tensors | {key: other}, metadata) for other in odd]
    assert_survives(attempts, use)
    for length in np.random.default_rng(0).integers(len(whole), size=20):
        with pytest.raises(api.LandSiftError, match="cut short"):
            use(whole[:length])
