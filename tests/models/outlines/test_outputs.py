"""What the job writes: the map, polygons, confidence, the model, and the dock's preview."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import rasterio
import safetensors.numpy
import shapely
from affine import Affine

from landsift import api
from landsift.api import LandSiftError, OutlineOutputs, OutlineScene
from landsift.imagery import pixel_grid
from landsift.models.outlines import preview
from landsift.tests import landscape, valley
from landsift.tests.valley import FLOOD, LAKE, at, ground, iou, optical, outline

pytestmark = pytest.mark.slow
ROWS = (("pond", at(50, 60)), ("dry", at(150, 100)), ("dry", at(40, 190)))
STORED = Path(__file__).with_name("format_1.safetensors")


@pytest.fixture
def scene(tmp_path):
    return OutlineScene(optical(tmp_path / "after.tif", ground()))


def test_polygons_are_valid_and_have_true_areas_in_degrees(tmp_path):
    place = {"transform": Affine(1e-4, 0, 10, 0, -1e-4, 60.01), "crs": "EPSG:4326"}
    before = optical(tmp_path / "before.tif", ground(event=False), **place)
    scene = OutlineScene(optical(tmp_path / "after.tif", ground(), **place), before)
    found, masks = outline(tmp_path, scene, names=("flood",), outputs=OutlineOutputs(polygons=True))
    [ring] = found.polygons
    polygon = shapely.from_wkb(ring.wkb)
    assert (polygon.is_valid, len(polygon.interiors)) == (True, 1)
    # At 60° north, a degree of WGS 84 is 55,800 m wide and 111,412 m high.
    assert ring.hectares == pytest.approx(masks["flood"].sum() * 5.58 * 11.1412 / 1e4, rel=1e-3)
    assert ring.hectares == pytest.approx(100 * found.classes[0].km2, rel=1e-4)


def test_blocks_leave_no_seams(tmp_path, monkeypatch):
    scene = OutlineScene(valley.radar(tmp_path / "radar.tif", ground()))
    outputs, maps = OutlineOutputs(confidence=tmp_path / "sure.tif"), []
    for block in (512, 48):
        monkeypatch.setattr(pixel_grid, "BLOCK", block)
        outline(tmp_path, scene, *ROWS, outputs=outputs, mapping_unit=12)
        maps.append([landscape.read(tmp_path / name) for name in ("map.tif", "sure.tif")])
    assert np.array_equal(maps[0][0], maps[1][0])
    assert np.allclose(maps[0][1], maps[1][1], atol=1e-3)
    assert maps[0][1][50, 60] > 0.95 > maps[0][1].min()


def test_an_area_is_mapped_as_within_the_whole(scene, tmp_path):
    _, whole = outline(tmp_path, scene, *ROWS)
    area = api.Region.box(*at(80, 0).buffer(15).bounds[:2], *at(0, 70).buffer(15).bounds[2:])
    found, part = outline(tmp_path, scene, *ROWS, area=(area,))
    inside = np.pad(np.ones((81, 71), bool), ((0, 119), (0, 169)))
    assert np.array_equal(part["pond"], whole["pond"] & inside)
    assert (np.array_equal(part["unobserved"], ~inside), found.unobserved.tiles) == (True, 0)


def test_a_model_maps_the_next_scene_and_finds_nothing_in_a_dry_one(scene, tmp_path):
    model = tmp_path / "pond.safetensors"
    _, first = outline(tmp_path, scene, *ROWS, outputs=OutlineOutputs(model=model))
    assert np.array_equal(
        outline(tmp_path, scene, saved_model=str(model))[1]["pond"], first["pond"]
    )
    dry = np.where(ground() == landscape.WATER, landscape.CROP, ground(event=False))
    dry = OutlineScene(optical(tmp_path / "dry.tif", dry))
    assert outline(tmp_path, dry, saved_model=str(model))[1]["pond"].mean() < 0.005
    numbers = landscape.write(tmp_path / "numbers.tif", landscape.image_of(ground(False), 0))
    for other, message in (
        (valley.radar(tmp_path / "radar.tif", ground()), "comes with the bands vv, vh"),
        (api.ImageInput.of(numbers), "different units"),
    ):
        with pytest.raises(LandSiftError, match=message):
            outline(tmp_path, OutlineScene(other), saved_model=str(model))
    with pytest.raises(LandSiftError, match="is an input"):
        outline(tmp_path, scene, saved_model=str(model), outputs=OutlineOutputs(model=model))


def test_a_model_of_a_name_sets_its_threshold_anew(scene, tmp_path):
    model = tmp_path / "water.safetensors"
    outline(tmp_path, scene, names=("water",), outputs=OutlineOutputs(model=model))
    radar = OutlineScene(valley.radar(tmp_path / "radar.tif", ground()))
    assert iou(outline(tmp_path, radar, saved_model=str(model))[1]["water"], FLOOD | LAKE) > 0.95


def test_a_stored_model_still_opens(scene, tmp_path):
    with pytest.raises(LandSiftError, match="is a model of outlines"):
        api.classify_scenes(api.SceneInput(scene.image.files[0]), STORED)
    assert iou(outline(tmp_path, scene, saved_model=str(STORED))[1]["water"], FLOOD | LAKE) > 0.95


@pytest.mark.parametrize(
    ("header", "tensors", "message"),
    [
        ({"version": 2}, {}, "newer format 2"),
        ({"rules": ["lava", ""]}, {}, "classes and rules differ"),
        ({}, {"weights": np.zeros((2, 3), np.float32)}, "another shape"),
        ({}, {"biases": np.full(2, np.nan, np.float32)}, "NaN"),
        ({}, {"owners": np.array([0, 7])}, "do not fit"),
    ],
)
def test_a_damaged_model_is_refused(scene, tmp_path, header, tensors, message):
    with safetensors.safe_open(STORED, "numpy") as file:
        [(key, text)] = file.metadata().items()
    path, metadata = tmp_path / "bad.safetensors", {key: json.dumps(json.loads(text) | header)}
    safetensors.numpy.save_file(safetensors.numpy.load_file(STORED) | tensors, path, metadata)
    with pytest.raises(LandSiftError, match=message):
        outline(tmp_path, scene, saved_model=str(path))


def test_the_preview_is_the_map_and_doubts_the_unmarked_burn(scene, tmp_path):
    outline(tmp_path, scene, *ROWS)
    shown = api.preview_outlines(scene, tmp_path / "live.tif", valley.marks(*ROWS))
    assert shown.is_whole
    assert np.array_equal(landscape.read(shown.path), landscape.read(tmp_path / "map.tif"))
    assert shown.uncertain[0].confidence < shown.uncertain[-1].confidence


def test_the_preview_of_a_large_image_covers_the_view(scene, tmp_path, monkeypatch):
    monkeypatch.setattr(preview, "SMALL_IMAGE", 100**2)
    monkeypatch.setattr(preview, "_VIEW_PIXELS", 70**2)
    view = api.Region.box(*shapely.MultiPoint([at(5, 10), at(110, 120)]).bounds)
    shown = api.preview_outlines(scene, tmp_path / "live.tif", valley.marks(*ROWS), view=view)
    with rasterio.open(shown.path) as live:
        assert (shown.is_whole, live.res, live.shape) == (False, (60, 60), (54, 56))
    assert shown.classes[0].km2 == pytest.approx((FLOOD | LAKE).sum() * 9e-4, rel=0.05)


def test_the_light_build_outlines_by_spectra(burnt, tmp_path):
    script = f"""
import sys
for name in ("torch", "timm", "onnx", "onnxruntime", "huggingface_hub", "open_clip"):
    sys.modules[name] = None
from pathlib import Path
from landsift import api
point = api.Region({{"type": "Point", "coordinates": (528_350, 4_978_840)}})
scene = api.OutlineScene(api.ImageInput.of({str(burnt)!r}))
places = api.LabelledRegions((point,), ("fire",))
api.segment_few_shot(scene, Path("map.tif"), places, progress=lambda _, note="": print(note))
"""
    log = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert "Using the spectra alone" in log
    assert (landscape.read(tmp_path / "map.tif")[256:, 640:] == 1).mean() > 0.7
