"""Private files, from the examples to a map, with the operating system's noise."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from affine import Affine

from landsift.api import (
    AggregateOptions,
    EncoderOptions,
    Examples,
    LabelledRegions,
    LandSiftError,
    LocalOptions,
    RasterInput,
    SceneInput,
    aggregate_models,
    classify_scenes,
    inspect_models,
    train_local_model,
)
from landsift.models.encoders.identity import identify
from landsift.models.federated.privacy import composed
from landsift.models.model_file import Budget, read_model
from landsift.models.scenes.class_sums import ClassSums
from landsift.models.scenes.examples import embed_examples, examples_on, find_examples
from landsift.options.federated import format_merges, parse_merges
from landsift.progress import silent
from landsift.tests import town
from landsift.tests.helpers import aerial, region_of, write_raster

pytestmark = pytest.mark.slow

GREEN = {"Meadow": "Meadow", "forest": "forest"}
STORED = Path(__file__).parents[1] / "scenes"


def joined(paths, name="joint", **options):
    output = paths[0].with_name(f"{name}.safetensors")
    report = output.with_suffix(".html")
    return output, aggregate_models(paths, output, AggregateOptions(**options), report)


def mistakes(model, image, **names):
    found = classify_scenes(town.scene(image), model)
    rows = town.letters(found, **{"m": "Meadow", "f": "forest"} | names)
    pairs = zip("".join(rows), "".join(town.LAYOUT), strict=True)
    return sum(wanted not in ("b", letter) for letter, wanted in pairs)


def test_the_default_file_is_small_noisy_and_says_what_it_spends(many_chips, tmp_path):
    paths = [tmp_path / f"{number}.safetensors" for number in range(4)]
    sent = [train_local_model(Examples(folder=str(many_chips)), path) for path in paths]
    files = list(map(read_model, paths))
    assert files[0].header.privacy == Budget(8, 1e-5, 8)
    assert set(files[0].tensors) == {"sums", "sizes", "noise", "centre"}
    assert paths[0].stat().st_size < 20_000
    assert (files[0].tensors["sums"] - files[1].tensors["sums"]).std() > 0.6 * 2**0.5
    assert len({file.tensors["sizes"].tobytes() for file in files}) == 4
    assert {file.header.counts for file in files} != {(40,) * 4}
    assert (sent[0].classes["forest"], sent[0].warnings) == (40, [])
    for text in (sent[0].privacy, inspect_models(paths[:1])[0].privacy):
        assert "epsilon 8" in text
        assert "Each further file" in text


def test_the_centre_and_the_order_of_classes_owe_nothing_to_the_examples(burnt, tmp_path):
    regions, files = [region_of((128 * n, 0, 128, 128)) for n in range(2)], []
    for names in (("b", "a"), ("a", "b")):
        examples = Examples(LabelledRegions(tuple(regions), names))
        path = tmp_path / "site.safetensors"
        train_local_model(examples, path, town.scene(burnt), options=LocalOptions(min_examples=1))
        files.append(read_model(path))
        regions[0] = region_of((0, 256, 128, 128))
    assert files[0].header.classes == files[1].header.classes == ("a", "b")
    assert (files[0].tensors["centre"] == files[1].tensors["centre"]).all()


def test_no_image_changes_the_embedding_of_another(tmp_path):
    """Neither by a shared stretch, nor by the shared rounding of a batch."""
    encoder, found = identify(EncoderOptions()), []
    for site, gain in (("dark", 4), ("bright", 200)):
        (folder := tmp_path / site / "forest").mkdir(parents=True)
        for number, factor in enumerate((4, gain)):
            pixels = aerial()[:, 1900:2028, 1780 + 128 * number :][..., :128].astype("u2") * factor
            write_raster(folder / f"{number}.tif", pixels)
        examples = Examples(folder=str(folder.parent))
        windows = examples_on(examples, [], encoder, silent, independent=True)
        found.append(embed_examples(windows, encoder, False, silent, independent=True).vectors[0])
        shared = find_examples(examples, None, encoder, silent)
        found.append(embed_examples(shared, encoder, False, silent).vectors[0])
    assert (found[0] == found[2]).all()
    assert np.linalg.norm(found[1] - found[3]) > 0.1


@pytest.mark.parametrize("training", ["auto", "statistics"])
def test_points_one_pixel_apart_do_not_pass_the_floor(burnt, tmp_path, training):
    points = tuple(region_of((254 + n, 200, 1, 1)) for n in range(5))
    examples, options = Examples(LabelledRegions(points, ("secret",) * 5)), LocalOptions(training)
    with pytest.raises(LandSiftError, match='"secret" has only 1 distinct'):
        train_local_model(examples, tmp_path / "a.safetensors", town.scene(burnt), None, options)


def test_a_class_that_drowns_in_the_noise_is_named_at_the_site_and_when_joined(burnt, tmp_path):
    polygons = (region_of((0, 0, 384, 512)), region_of((384, 0, 384, 256)))
    examples, path = Examples(LabelledRegions(polygons, ("a", "b"))), tmp_path / "a.safetensors"
    [warning] = train_local_model(examples, path, town.scene(burnt)).warnings
    assert 'too few examples of "a", "b"' in warning
    for _ in range(5):  # Once in a few hundred files, noise lifts both counts past the limit.
        if not inspect_models([path])[0].warnings:
            train_local_model(examples, path, town.scene(burnt))
    model, result = joined([path])
    assert any("too few examples" in warning for warning in result.warnings)
    assert "too few examples" in model.with_suffix(".html").read_text("utf-8")


def test_rounds_stay_private_add_up_their_budget_and_lower_the_noise(private_site, burnt):
    holdings, model, noise = (GREEN, {"forests": "forest", "water": "water"}), None, []
    for number in range(2):
        paths = [private_site(f"{number}-{n}", h, model) for n, h in enumerate(holdings)]
        assert all(file.epsilon == 8 for file in inspect_models(paths))
        model, result = joined(paths, f"global{number}")
        assert mistakes(model, burnt) <= 1
        noise.append(ClassSums.read(read_model(model)).means()[1].mean())
    header, total = read_model(model).header, composed(8, 8, 1e-5)
    assert (header.classes, header.round) == (("forest", "Meadow", "water"), 1)
    assert header.privacy == Budget(8, 1e-5, total)
    assert f"have spent {total:g}" in result.privacy
    assert noise[1] / noise[0] == pytest.approx(0.5, abs=0.15)
    tuned, _ = joined([private_site("head", GREEN, model, training="head")], "tuned")
    assert read_model(tuned).header.privacy is None
    assert mistakes(tuned, burnt) <= 1


def test_a_private_round_keeps_a_trained_head_and_adds_a_class(private_site, burnt):
    old = {"Meadow": "Meadow", "water": "water"}
    start, _ = joined([private_site("exact", old, training="statistics")], "start")
    [file] = inspect_models([path := private_site("new", {"forest": "forest"}, start)])
    assert (file.epsilon, file.privacy.endswith("which is not private.")) == (8, True)
    model, result = joined([path])
    assert result.privacy.startswith("Not private")
    assert (read_model(model).tensors["weight"][:2] == read_model(start).tensors["weight"]).all()
    assert mistakes(model, burnt) <= 1


def test_statistics_join_private_files_and_the_model_is_then_not_private(private_site, burnt):
    exact = private_site("exact", {"Meadow": "Meadow", "water": "water"}, training="statistics")
    noisy = private_site("noisy", {"forest": "forest", "water": "water"})
    kinds = [file.kind for file in inspect_models([exact, noisy])]
    assert kinds == ["statistics (not private)", "class sums (private, epsilon 8)"]
    model, result = joined([exact, noisy])
    assert read_model(model).header.privacy is None
    assert result.privacy.startswith("Not private")
    assert mistakes(model, burnt) <= 1


def test_stored_files_of_both_formats_map_and_go_on(private_site, burnt, tmp_path):
    stored = shutil.copy(STORED / "format_2" / "private.safetensors", tmp_path)
    assert mistakes(Path(stored), burnt) == 0
    model, _ = joined([Path(stored), private_site("new", GREEN)])
    assert mistakes(model, burnt) <= 1
    released = STORED / "format_1" / "federated.safetensors"
    model, _ = joined([private_site("later", GREEN, released)], "later model")
    assert mistakes(model, burnt, m="meadow") <= 1


def test_another_encoder_is_private_too(private_site, burnt):
    small = {"encoder": EncoderOptions("resnet18"), "epsilon": 16}
    model, _ = joined([private_site(name, GREEN, **small) for name in ("one", "two")])
    assert read_model(model).header.privacy.epsilon == 16
    assert mistakes(model, burnt) <= 2


@pytest.mark.parametrize("training", ["auto", "statistics", "head"])
def test_a_site_with_swapped_labels_is_left_out_and_alone_named(private_site, burnt, training):
    holdings = (GREEN, GREEN | {"water": "water"}, {"Meadow": "forest", "forest": "Meadow"})
    paths = [private_site(f"site{n}", h, training=training) for n, h in enumerate(holdings)]
    model, result = joined(paths, weights=(1, 1, 100))
    assert [(site.is_outlier, site.share) for site in result.sites] == [
        (False, 0.5),
        (False, 0.5),
        (True, 0),
    ]
    [warning] = result.warnings
    assert "site2" in warning
    assert mistakes(model, burnt) <= 1
    [warning] = joined(paths[1:])[1].warnings
    assert "contradict each other" in warning
    assert ['"Meadow"' in warning, '"forest"' in warning, "water" in warning] == [True, True, False]


@pytest.mark.parametrize("method", ["median", "trimmed_mean", "krum", "consensus"])
def test_every_rule_works_on_private_files(private_site, burnt, method):
    model, _ = joined([private_site(f"site{n}", GREEN) for n in range(3)], method=method)
    assert mistakes(model, burnt) <= 1


def test_plurals_are_one_class_and_near_matches_merge_on_request(private_site):
    paths = [
        private_site("one", {"burn scar": "Meadow", "destroyed": "forest"}),
        private_site("two", {"Burn scars": "Meadow", "destroyed building": "forest"}),
    ]
    merge = inspect_models(paths)[1].similar
    assert merge == {"destroyed building": "destroyed"}
    model, result = joined(paths)
    assert read_model(model).header.classes == ("burn scar", "destroyed", "destroyed building")
    assert '"destroyed building" and "destroyed"' in result.warnings[0]
    model, result = joined(paths, merge=merge)
    assert (read_model(model).header.classes, result.warnings) == (("burn scar", "destroyed"), [])
    for wrong, message in (
        ({"rubble": "destroyed"}, 'No file has the class "rubble"'),
        (merge | {"destroyed": "destroyed building"}, "run in a circle"),
    ):
        with pytest.raises(LandSiftError, match=message):
            joined(paths, merge=wrong)


def test_merges_survive_being_written_as_text():
    merges = {"a b": "c", 'x="1"; y': "洪水", "d, e": "c"}
    assert parse_merges(format_merges(merges)) == merges
    assert parse_merges(" a = b ;; c=d; ") == {"a": "b", "c": "d"}
    for wrong in ("a", "a=", "=b", "a=b=c", "a=b; a=c"):
        with pytest.raises(LandSiftError):
            parse_merges(wrong)


@pytest.mark.parametrize("training", ["auto", "statistics", "head"])
def test_ground_of_no_class_is_unknown(private_site, burnt, training):
    model, _ = joined([private_site("site", {"water": "water", "snow": "snow"}, training=training)])
    for unknown, least, most in ((True, 18, 24), (False, 0, 0)):
        found = classify_scenes(town.scene(burnt), model, unknown=unknown)
        assert least <= list(town.by_cell(found).values()).count("unknown") <= most


def test_a_model_refuses_imagery_of_another_resolution_unless_tiles_are_set(burnt, tmp_path):
    polygons = (region_of((0, 0, 384, 512)), region_of((384, 0, 384, 256)))
    model = tmp_path / "fine.safetensors"
    train_local_model(Examples(LabelledRegions(polygons, ("a", "b"))), model, town.scene(burnt))
    landsat = Affine(28.5, 0, 528_000, 0, -28.5, 4_979_000)
    coarse = write_raster(tmp_path / "coarse.tif", town.pixels(), landsat)
    with pytest.raises(LandSiftError, match=r"from 0\.5 m pixels.*has 28\.5 m pixels.*tile size"):
        classify_scenes(SceneInput(RasterInput(str(coarse))), model)
    assert len(classify_scenes(town.scene(coarse), model).labels) == 24


@pytest.mark.parametrize("epsilon", [0, -1, 51, float("nan")])
def test_a_budget_out_of_range_is_refused(epsilon):
    with pytest.raises(LandSiftError, match="epsilon"):
        LocalOptions(epsilon=epsilon)
