import csv
from dataclasses import replace

import numpy as np
import pytest
import rasterio
import shapely

from landsift.api import (
    EncoderOptions,
    Examples,
    FewShotOptions,
    GridOptions,
    IndexOptions,
    LabelledRegions,
    LandSiftError,
    RasterInput,
    Region,
    SceneInput,
    build_index,
    classify_few_shot,
    classify_scenes,
    preview_few_shot,
)
from landsift.cache import clear_caches
from landsift.models.encoders.onnx_encoder import OnnxEncoder
from landsift.options.encoder import DENSE_1, PRESETS
from landsift.tests import town
from landsift.tests.helpers import UTM, aerial, region_of, write_raster

pytestmark = pytest.mark.slow
THREE = town.examples(Meadow=(1, 1), forest=(0, 4), Burn_Scar=(2, 5))
NAMES = {"m": "Meadow", "f": "forest", "b": "Burn_Scar"}


def test_one_example_each_maps_the_scene_and_its_areas(burnt, tmp_path):
    found = classify_few_shot(town.scene(burnt), THREE, areas=tmp_path / "areas.csv")
    assert town.letters(found, **NAMES) == town.LAYOUT
    assert min(found.values) > 1 / 3
    rows = list(csv.DictReader((tmp_path / "areas.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["class"], row["tiles"]) for row in rows] == [
        ("Meadow", "12"),
        ("forest", "9"),
        ("Burn_Scar", "3"),
    ]
    assert float(rows[0]["km2"]) == pytest.approx(12 * 64**2 / 1e6, rel=0.01)


def test_normal_is_learnt_where_every_class_is_an_anomaly(burnt):
    found = classify_few_shot(town.scene(burnt), town.examples(wildfire=(2, 5)))
    assert town.letters(found, b="wildfire", n="normal") == ("nnnnnn", "nnnnnn", "nnnnbb", "nnnnnb")


def test_names_alone_and_names_beside_examples(tmp_path):
    scene = town.scene(write_raster(tmp_path / "green.tif", town.pixels(burnt=False)))
    for examples in (Examples(), town.examples(forest=(0, 4))):
        options = FewShotOptions(names=("meadow", "Forest", "flood", "harbour"))
        mapped = town.by_cell(classify_few_shot(scene, examples, options))
        right = [name.lower() == ("meadow", "forest")[c // 3] for (_, c), name in mapped.items()]
        assert np.mean(right) > 0.85
        assert not {"flood", "harbour"} & set(mapped.values())


@pytest.mark.parametrize("names", [("1", "2", "3"), ("class_a", "Class B", "类别三")])
def test_meaningless_names_give_the_result_of_the_examples_alone(burnt, names):
    examples = Examples(replace(THREE.places, labels=names))
    alone = classify_few_shot(town.scene(burnt), THREE, FewShotOptions(alpha=0))
    found = classify_few_shot(town.scene(burnt), examples)
    assert (found.labels, found.values) == (alone.labels, alone.values)


def test_a_folder_sets_the_tile_size_and_joins_polygons(burnt, chips):
    scar = LabelledRegions((region_of((512, 256, 256, 128)),), ("burnt",))
    examples = Examples(scar, str(chips))
    found = classify_few_shot(town.scene(burnt), examples)
    assert town.letters(found, m="Meadow", f="forest", b="burnt") == town.LAYOUT
    assert (
        len(
            classify_few_shot(
                SceneInput(RasterInput(str(burnt))), Examples(folder=str(chips))
            ).labels
        )
        == 24
    )


def test_a_tile_like_no_class_is_unknown(tmp_path):
    pixels = town.pixels(burnt=False)
    pixels[:, :128, :128] = 40 + 180 * (np.indices((128, 128)).sum(axis=0) // 16 % 2)
    scene = town.scene(write_raster(tmp_path / "stripes.tif", pixels))
    examples = town.examples(meadow=(1, 1), forest=(0, 4))
    mapped = town.by_cell(classify_few_shot(scene, examples))
    assert [cell for cell, name in mapped.items() if name == "unknown"] == [(0, 0)]
    found = classify_few_shot(scene, examples, FewShotOptions(unknown=False))
    assert [entry.name for entry in found.classes] == ["meadow", "forest"]


def test_a_correction_takes_effect_and_encodes_only_itself(burnt, tmp_path, monkeypatch):
    clear_caches()
    first = preview_few_shot(town.scene(burnt), THREE, tmp_path / "first.tif")
    assert len(first.uncertain) == 21
    assert first.uncertain[0].confidence == min(tile.confidence for tile in first.uncertain)
    encoded, embed = [], OnnxEncoder.embed
    monkeypatch.setattr(OnnxEncoder, "embed", lambda e, p: encoded.append(len(p)) or embed(e, p))
    more = town.examples(Meadow=(1, 1), forest=(0, 4), Burn_Scar=(2, 5), FOREST=(3, 0))
    preview_few_shot(town.scene(burnt), more, tmp_path / "second.tif")
    assert encoded == [1]
    spots = [town.square(*cell).centroid.coords[0] for cell in ((3, 0), (1, 1), (3, 5))]
    for name, codes in (("first", [1, 1, 3]), ("second", [2, 1, 3])):
        with rasterio.open(tmp_path / f"{name}.tif") as raster:
            assert [value for [value] in raster.sample(spots)] == codes


def test_the_tile_under_a_point_takes_its_class_even_from_a_corner(burnt):
    corner = Region({"type": "Point", "coordinates": [528_000 + 257, 4_979_000 - 127]}, UTM)
    places = LabelledRegions((*THREE.places.regions, corner), (*THREE.places.labels, "Burn_Scar"))
    assert town.by_cell(classify_few_shot(town.scene(burnt), Examples(places)))[1, 4] == "Burn_Scar"


def test_a_saved_model_maps_alike_also_at_another_resolution(burnt, tmp_path):
    model = tmp_path / "model.safetensors"
    found = classify_few_shot(town.scene(burnt), THREE, model=model)
    assert classify_scenes(SceneInput(RasterInput(str(burnt))), model) == found
    assert str(burnt.parent).encode() not in model.read_bytes()
    fine = town.pixels().repeat(2, axis=1).repeat(2, axis=2)
    transform = rasterio.Affine(0.25, 0, 528_000, 0, -0.25, 4_979_000)
    finer = SceneInput(RasterInput(str(write_raster(tmp_path / "fine.tif", fine, transform))))
    assert town.letters(classify_scenes(finer, model), **NAMES) == town.LAYOUT


def test_an_index_is_reused_and_overlapping_tiles_cover_the_ground_once(site, index):
    places = (region_of((0, 256, 128, 128)), region_of((512, 384, 128, 128)))
    examples = Examples(LabelledRegions(places, ("meadow", "dead tree")))
    scene = SceneInput(index=str(index), grid=GridOptions(128, levels=2))
    found = classify_few_shot(scene, examples)
    assert found.levels == [1] * 20 + [0] * 99
    cells = shapely.polygons(found.corners[20:])
    assert shapely.area(cells).sum() == shapely.union_all(cells).area == 320 * 384
    assert sum(entry.km2 for entry in found.classes) == pytest.approx(0.32 * 0.384, rel=0.01)
    part = classify_few_shot(replace(scene, area=places[:1], grid=town.GRID), examples)
    assert len(part.labels) == 6


def test_masked_tiles_are_left_out(burnt, tmp_path):
    cloud = np.zeros((1, 512, 768), np.uint8)
    cloud[:, 400:500, 10:200] = 1
    mask = RasterInput(str(write_raster(tmp_path / "clouds.tif", cloud)))
    found = classify_few_shot(town.scene(burnt, mask=mask), THREE)
    assert (town.letters(found, **NAMES)[3], found.hidden) == ("??mffb", 2)
    with pytest.raises(LandSiftError, match='Every example of "flood" is under cloud'):
        classify_few_shot(town.scene(burnt, mask=mask), town.examples(flood=(3, 0)))


@pytest.mark.parametrize("surroundings", [14, 3])
def test_an_area_round_the_damage_is_still_compared_with_the_rest(burnt, monkeypatch, surroundings):
    monkeypatch.setattr("landsift.models.scenes.tiles._SURROUNDINGS", surroundings)
    scene = town.scene(burnt, area=(region_of((512, 256, 256, 128)),))
    found = classify_few_shot(scene, town.examples(wildfire=(2, 5)))
    assert (town.by_cell(found), found.hidden) == ({(2, 4): "wildfire", (2, 5): "wildfire"}, 0)


def test_changed_imagery_is_encoded_again(tmp_path):
    path = write_raster(tmp_path / "image.tif", town.pixels())
    classify_few_shot(town.scene(path), THREE)
    pixels = town.pixels()
    pixels[:, :128, :128] = pixels[:, 256:384, 640:]
    write_raster(path, pixels)
    assert town.by_cell(classify_few_shot(town.scene(path), THREE))[0, 0] == "Burn_Scar"


FAR = Region({"type": "Point", "coordinates": [0, 0]}, UTM, id=7)


@pytest.mark.parametrize(
    ("examples", "options", "message"),
    [
        (Examples(), {}, "There are no classes"),
        (Examples(LabelledRegions((FAR,), ("flood",))), {}, r'Example 7 \("flood"\) lies outside'),
        (Examples(), {"names": ("flood", "2")}, '"2" has no examples, and its name means nothing'),
        (Examples(folder="nowhere"), {}, "is not a folder"),
        (THREE, {"module": __file__}, "is not a model"),
    ],
)
def test_bad_input_names_its_cause(burnt, examples, options, message):
    with pytest.raises(LandSiftError, match=message):
        classify_few_shot(town.scene(burnt), examples, FewShotOptions(**options))


def test_another_encoder_works_without_words_and_is_not_mixed_up(burnt, tmp_path):
    resnet, model = EncoderOptions("resnet18"), tmp_path / "resnet.safetensors"
    found = classify_few_shot(town.scene(burnt, encoder=resnet), THREE, model=model)
    assert classify_scenes(town.scene(burnt), model) == found
    small = write_raster(tmp_path / "small.tif", aerial()[:, :128, :256])
    build_index([str(small)], index := tmp_path / "clip.landsift", IndexOptions(town.GRID))
    with pytest.raises(
        LandSiftError, match=r'encoder "clip-vit-b32" and the model with "resnet18"'
    ):
        classify_scenes(SceneInput(index=str(index)), model)
    with pytest.raises(LandSiftError, match="built from other imagery"):
        classify_few_shot(town.scene(burnt, index=str(index)), THREE)


def test_a_model_of_the_first_fast_encoder_maps_as_it_did(burnt, tmp_path, monkeypatch):
    scene, model = town.scene(burnt, encoder=EncoderOptions("fast")), tmp_path / "a.safetensors"
    with monkeypatch.context() as first:
        first.setitem(PRESETS, "fast", replace(PRESETS["fast"], family=DENSE_1))
        found = classify_few_shot(scene, THREE, model=model)
    assert classify_scenes(scene, model) == found
    assert classify_few_shot(scene, THREE) != found
