"""LandSift's files that are not private: from the sites' examples to a map."""

import shutil

import numpy as np
import pytest

from landsift.api import (
    AggregateOptions,
    EncoderOptions,
    Examples,
    LabelledRegions,
    LandSiftError,
    LocalOptions,
    SimulationOptions,
    aggregate_models,
    classify_scenes,
    simulate_federation,
    train_local_model,
)
from landsift.models.model_file import read_model, write_model
from landsift.models.scenes.statistics import Statistics
from landsift.models.vectors import unit
from landsift.tests import town
from landsift.tests.helpers import region_of

pytestmark = pytest.mark.slow


@pytest.fixture
def site(chips, tmp_path):
    """Train on some classes of the chips, under the given names."""

    def train(name, classes, start=None, **options):
        options.setdefault("training", "head" if start else "statistics")
        folder = tmp_path / name
        for spelt, real in classes.items():
            shutil.copytree(chips / real, folder / spelt, dirs_exist_ok=True)
        output = tmp_path / f"{name}.safetensors"
        train_local_model(
            Examples(folder=str(folder)), output, None, start, LocalOptions(**options)
        )
        return output

    return train


def joined(paths, name="joint", **options):
    output = paths[0].with_name(f"{name}.safetensors")
    return output, aggregate_models(
        paths, output, AggregateOptions(**options), output.with_suffix(".html")
    )


def check_the_green(model, image, misses=0):
    rows = town.letters(classify_scenes(town.scene(image), model), m="Meadow", f="forest")
    pairs = zip("".join(rows), "".join(town.LAYOUT), strict=True)
    assert sum(wanted not in ("b", found) for found, wanted in pairs) <= misses, rows


def test_pooled_statistics_equal_those_of_all_examples():
    random = np.random.default_rng(0)
    labels, vectors = (
        random.integers(3, size=5000),
        unit(random.normal(size=(5000, 8)).astype("f4")),
    )
    labels[:300] = 0
    parts = [Statistics.of(vectors[s], labels[s], 3, 20) for s in (np.s_[:300], np.s_[300:])]
    pooled, whole = Statistics.pool(parts), Statistics.of(vectors, labels, 3, 20)
    np.testing.assert_allclose(pooled.scatter, whole.scatter, atol=1e-3)
    np.testing.assert_allclose(pooled.solve().weight, whole.solve().weight, atol=1e-4)


def test_one_exchange_between_sites_with_other_classes_matches_central_training(site, burnt):
    west = site("west", {"Meadow": "Meadow", "open water": "water"})
    east = site("east", {"forest": "forest", "Open_Water": "water"})
    central = site("all", {"Meadow": "Meadow", "open water": "water", "forest": "forest"})
    model, result = joined([west, east], weights=(1, 1))
    header = read_model(model).header
    assert (result.method, header.classes) == ("statistics", ("Meadow", "open water", "forest"))
    assert header.counts == (6, 12, 6)
    check_the_green(model, burnt)
    check_the_green(central, burnt)
    lone = [site("lone", {"forest": "forest"}), west]
    found, wanted = (
        classify_scenes(town.scene(burnt), m) for m in (joined(lone, "two")[0], central)
    )
    assert town.by_cell(found) == town.by_cell(wanted)
    assert found.values == pytest.approx(wanted.values, abs=0.01)


def test_a_file_of_statistics_is_bounded_and_tells_no_place(burnt, tmp_path):
    places = LabelledRegions(
        (region_of((0, 0, 384, 512)), region_of((384, 0, 384, 256))), ("a", "b")
    )
    output = tmp_path / "site.safetensors"
    assert train_local_model(
        Examples(places), output, town.scene(burnt), None, LocalOptions("statistics")
    ).classes == {
        "a": 12,
        "b": 6,
    }
    shapes = {name: tensor.shape for name, tensor in read_model(output).tensors.items()}
    assert shapes == {"means": (2, 2800), "scatter": (2800 * 2801 // 2,)}
    assert output.stat().st_size < 20e6
    description = output.read_bytes().partition(b"}}")[0] + repr(read_model(output).header).encode()
    assert not any(word in description for word in (b"town", b"528", b"UTM", b"/"))


def test_a_class_of_few_examples_is_refused_also_when_they_repeat(burnt, tmp_path):
    one, output = region_of((0, 0, 128, 128)), tmp_path / "site.safetensors"
    for count in (4, 5):
        examples = Examples(LabelledRegions((one,) * count, ("secret",) * count))
        with pytest.raises(LandSiftError, match='"secret" has only 1 distinct examples'):
            train_local_model(examples, output, town.scene(burnt))
    assert not output.exists()


@pytest.mark.parametrize("method", ["median", "trimmed_mean", "krum"])
def test_a_site_with_swapped_labels_is_flagged_and_outvoted(site, burnt, method):
    right = {"Meadow": "Meadow", "forest": "forest"}
    others = ({}, {"water": "water"}, {"snow": "snow"})
    paths = [site(f"good{n}", right | more) for n, more in enumerate(others)]
    paths.append(site("bad", {"Meadow": "forest", "forest": "Meadow"}))
    model, result = joined(paths, method=method, trim=25)
    assert [row.is_outlier for row in result.sites] == [False, False, False, True]
    check_the_green(model, burnt)


def test_gradient_rounds_learn_and_files_of_other_rounds_or_encoders_are_refused(site, burnt):
    holdings = ({"Meadow": "Meadow", "<b>water": "water"}, {"forest": "forest", "meadow": "Meadow"})
    model, rounds = None, []
    for number in (1, 2, 3):
        rounds.append(
            [site(f"{number}-{n}", h, model, training="head") for n, h in enumerate(holdings)]
        )
        model, result = joined(rounds[-1], f"global{number}")
    assert (result.method, read_model(model).header.round) == ("fedavg", 3)
    check_the_green(model, burnt, misses=1)
    assert "<b>" not in model.with_suffix(".html").read_text("utf-8")
    for stranger, message in (
        (rounds[0][1], "is from round 1, but .* is from round 2"),
        (site("step", holdings[1], rounds[0][0]), "started from the model"),
        (site("sums", holdings[1]), "holds statistics, but .* holds trained weights"),
        (
            site("net", holdings[1], training="head", encoder=EncoderOptions("resnet18")),
            "uses the encoder resnet18",
        ),
    ):
        with pytest.raises(LandSiftError, match=f'{stranger.name}" {message}'):
            joined([rounds[1][0], stranger])


def test_the_proximal_term_holds_a_site_near_its_start(site):
    classes = {"Meadow": "Meadow", "forest": "forest"}
    files = (site(f"mu{mu}", classes, training="head", epochs=60, proximal=mu) for mu in (0, 5))
    free, held = (np.linalg.norm(read_model(file).tensors["weight"]) for file in files)
    assert held < free / 2


def test_whole_networks_are_trained_averaged_and_used(site, burnt):
    small = {"encoder": EncoderOptions("resnet18")}
    holdings = ({"Meadow": "Meadow", "forest": "forest"}, {"Meadow": "Meadow", "water": "water"})
    start, _ = joined([site(f"first{n}", h, **small) for n, h in enumerate(holdings)])
    paths = [
        site(f"net{n}", h, start, training="network", epochs=1) for n, h in enumerate(holdings)
    ]
    model, _ = joined(paths, "second")
    one, two, mean = (
        read_model(p).tuned_tensors()["encoder.conv1.weight"] for p in (*paths, model)
    )
    assert (one != two).any()
    np.testing.assert_allclose(mean, (one + two) / 2, atol=1e-7)
    check_the_green(model, burnt)
    assert read_model(site("third", holdings[0], model)).is_tuned


def test_a_simulation_compares_all_methods_and_its_model_maps(chips, burnt, tmp_path):
    model, report = tmp_path / "model.safetensors", tmp_path / "report.html"
    options = SimulationOptions(clients=6, rounds=4, split="dirichlet", concentration=0.1)
    result = simulate_federation(Examples(folder=str(chips)), model, None, options, report)
    runs = {run.method: run for run in result.runs}
    assert [len(run.accuracies) for run in result.runs] == [1, 1, 4, 4, 4, 1]
    assert runs["one_exchange"].accuracies == runs["central"].accuracies == [1]
    assert runs["consensus"].accuracies[-1] == runs["fedavg"].accuracies[-1] >= 0.75
    head = 4 * 4 * 2801
    assert (runs["consensus"].ground_bytes, runs["consensus"].link_bytes) == (8 * head, 240 * head)
    assert runs["consensus"].joules == pytest.approx(8 * head * (8 * 0.4e-6 + 240 * 0.01e-6))
    assert runs["private"].ground_bytes < runs["fedavg"].ground_bytes / 5
    assert sum(result.examples) == 20
    check_the_green(model, burnt)
    assert report.read_text("utf-8").count("<svg") == 2


def test_a_simulated_private_model_maps_but_claims_no_privacy(many_chips, burnt, tmp_path):
    model, options = tmp_path / "model.safetensors", SimulationOptions("private", clients=2)
    result = simulate_federation(Examples(folder=str(many_chips)), model, None, options)
    assert result.runs[0].accuracies[0] > 0.9
    assert read_model(model).header.privacy is None
    check_the_green(model, burnt, misses=1)


def test_class_means_that_only_some_files_hold_are_not_dropped_in_silence(site):
    classes = {"Meadow": "Meadow", "forest": "forest"}
    paths = [site(name, classes, training="head", epochs=n) for n, name in enumerate("ab", 1)]
    released = read_model(paths[1])
    del released.tensors["centroids"]
    write_model(paths[1], released.header, released.tensors)
    model, result = joined(paths)
    assert set(read_model(model).tensors) == {"weight", "bias"}
    assert 'lacks "centroids"' in result.warnings[0]
