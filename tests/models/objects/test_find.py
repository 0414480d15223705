import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import shapely
from affine import Affine

from landsift import api
from landsift.cache import clear_caches
from landsift.models.dense.features import DenseFeatures
from landsift.models.objects import proposals, search, skipping
from landsift.tests import depot, village
from landsift.tests.helpers import HALF_METRE, write_raster

pytestmark = pytest.mark.slow
ALL = list(range(len(depot.TRAILERS)))
STORED = Path(__file__).with_name("format_1.safetensors")


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    return depot.write(tmp_path_factory.mktemp("depot") / "a.tif")


def shapes_of(found):
    return shapely.from_wkb([each.wkb for each in found.objects])


def click(number):
    return depot.region(depot.trailer(number).centroid)


def forbid_searching(monkeypatch):
    monkeypatch.setattr(proposals.Proposer, "in_block", lambda *_: pytest.fail("searched again"))


def test_each_is_found_once_and_whole_at_any_angle_and_size_touching_or_on_a_border(image):
    found = api.find_objects(image, depot.boxes())
    numbers = depot.trailers_in(found)
    assert numbers[:3] == [0, 1, 2]
    assert sorted(numbers) == ALL
    assert [each.is_example for each in found.objects] == [n < 3 for n in numbers]
    for number, each, shape in zip(numbers, found.objects, shapes_of(found), strict=True):
        true, (_, _, degrees, size) = depot.on_map(depot.trailer(number)), depot.TRAILERS[number]
        assert (shape & true).area > 0.7 * (shape | true).area
        assert each.length_m == pytest.approx(depot.LENGTH * size / 2, abs=2)
        assert each.width_m == pytest.approx(depot.WIDTH * size / 2, abs=2)
        assert abs((each.direction - degrees + 90) % 180 - 90) < 6
    assert shapely.union_all(shapes_of(found)).area == pytest.approx(
        sum(shapely.area(shapes_of(found)))
    )


def test_examples_that_are_alone_are_all_that_is_found(tmp_path):
    alone = depot.write(tmp_path / "a.tif", trailers=(0, 1, 2))
    assert depot.trailers_in(api.find_objects(alone, depot.boxes())) == [0, 1, 2]


def test_points_alone_find_the_scale(image):
    assert sorted(depot.trailers_in(api.find_objects(image, [*map(click, range(4))]))) == ALL


def test_a_polygon_is_its_own_outline_and_counts_once(image):
    drawn = depot.region(depot.trailer(2).buffer(-6).buffer(6))
    found = api.find_objects(image, [*depot.boxes((0, 1)), drawn, drawn])
    assert sorted(depot.trailers_in(found)) == ALL
    assert found.warnings[0].startswith("Counted once")
    assert shapes_of(found)[2].hausdorff_distance(shapely.geometry.shape(drawn.geometry)) < 0.01


def test_a_threshold_cuts_the_list_that_has_the_rejected(image):
    every = api.find_objects(image, depot.boxes(), options=api.ObjectOptions(with_rejected=True))
    cut = every.objects[7].score
    some = api.find_objects(image, depot.boxes(), options=api.ObjectOptions(cut))
    assert some.objects == [each for each in every.objects if each.score >= cut]
    assert every.count == sum(each.score >= every.threshold for each in every.objects)


def test_corrections_only_score_again_and_the_rest_follow(image, monkeypatch):
    def scores(examples, negatives=()):
        options = api.ObjectOptions(0)
        found = api.find_objects(image, depot.boxes() + examples, negatives, options)
        return dict(zip(depot.trailers_in(found), (o.score for o in found.objects), strict=True))

    before = scores([])
    forbid_searching(monkeypatch)
    after = scores([click(5)], [click(6)])
    assert after[5] == 1 > before[5]
    assert 6 not in after
    assert after[7] < before[7]


def test_a_search_resumes_from_the_disk(image, monkeypatch):
    first = api.find_objects(image, depot.boxes())
    clear_caches()
    forbid_searching(monkeypatch)
    assert api.find_objects(image, depot.boxes()) == first


def test_an_area_and_a_mask_limit_the_objects_and_examples_off_the_ground_are_named(
    image, tmp_path
):
    (cloud := np.zeros((1, 200, 600), np.uint8))[:, :90, 320:420] = 1
    clouded = replace(image, mask=api.RasterInput(str(write_raster(tmp_path / "m.tif", cloud))))
    examples = [*depot.boxes((0, 1, 2, 7)), depot.region(shapely.box(900, 0, 950, 50))]
    options = api.ObjectOptions(area=(depot.region(shapely.box(100, 0, 520, 200)),))
    found = api.find_objects(clouded, examples, options=options)
    assert sorted(depot.trailers_in(found)) == [1, 3, 4, 5, 9, 10]
    assert found.warnings == [
        "Left out, as they lie under cloud or on no data: 1 examples (4)",
        'Left out, as they lie outside "a.tif": 1 examples (5)',
    ]


def test_a_colour_that_all_examples_share_is_kept_to(tmp_path):
    houses = api.ImageInput.of(write_raster(tmp_path / "a.tif", village.pixels()))
    blue = [n for n in range(village.COUNT) if village.roof(n) == "blue"]
    boxes = village.regions([village.footprint(n) for n in blue[:3]])
    middles = shapely.centroid(shapes_of(api.find_objects(houses, boxes)))
    under = [n for n in range(village.COUNT) if village.footprint(n).intersects(middles).any()]
    assert (under, len(middles)) == (blue, len(blue))


def test_saved_examples_find_the_objects_on_narrow_pixels_in_degrees(tmp_path):
    degree = 1 / 111_400
    place = Affine(0.4 * degree, 0, 10, 0, -0.4 * degree, 60)
    # Pixels of 0.2 by 0.4 m, of the same trailers on other ground.
    rows, columns = (np.arange(250) * 0.8).astype(int), (np.arange(1500) * 0.4).astype(int)
    pixels = depot.pixels(ground=900)[:, rows][:, :, columns]
    other = api.ImageInput.of(write_raster(tmp_path / "a.tif", pixels, place, "EPSG:4326"))
    found = api.find_objects(other, options=api.ObjectOptions(saved_examples=str(STORED)))
    numbers = depot.trailers_in(found, place @ Affine.scale(2.5, 1.25))
    assert sorted(numbers) == ALL
    turned = found.objects[numbers.index(3)]
    assert (turned.length_m, turned.direction) == pytest.approx((24, 135), abs=4)


def test_an_index_skips_unlike_ground_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(search, "_BLOCK", 24)
    monkeypatch.setattr(skipping, "_SMALLEST_TIER", 1)
    water = np.random.default_rng(0).integers(20, 30, (3, 200, 1200), np.uint8)
    path = write_raster(tmp_path / "a.tif", np.dstack([depot.pixels(), water]))
    grid = api.IndexOptions(api.GridOptions(100, overlap=0, levels=1))
    api.build_index([path], index := tmp_path / "a.landsift", grid)
    options = api.ObjectOptions(index=str(index))
    found = api.find_objects(api.ImageInput.of(path), depot.boxes(), options=options)
    assert sorted(depot.trailers_in(found)) == ALL
    assert found.warnings[0].startswith("Skipped ")

    moved = depot.write(tmp_path / "b.tif", HALF_METRE @ Affine.translation(0, 900))
    boxes = depot.boxes(transform=HALF_METRE @ Affine.translation(0, 900))
    with pytest.raises(api.LandSiftError, match="no tile under the examples"):
        api.find_objects(moved, boxes, options=options)


@pytest.mark.parametrize(
    "pixels",
    [np.full((3, 90, 90), 70, np.uint8), np.arange(144, dtype=np.float32).reshape(1, 12, 12)],
    ids=["of one colour", "smaller than the box"],
)
def test_an_image_without_objects_gives_the_example_back(pixels, tmp_path):
    image = api.ImageInput.of(write_raster(tmp_path / "a.tif", pixels))
    found = api.find_objects(image, [depot.region(shapely.box(-5, -5, 30, 30))])
    assert [each.is_example for each in found.objects] == [True]


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([], "There is no example"),
        ([shapely.box(900, 0, 950, 50)], "No example lies on"),
        ([shapely.LineString([(9, 9), (50, 50)])], "Example 1 is a line"),
        ([shapely.box(9, 9, 11, 11)], "only 2.0 pixels long"),
        ([shapely.Point(9, 9)] * 1001, "at most 1,000"),
    ],
)
def test_bad_examples_are_refused(image, shapes, message):
    with pytest.raises(api.LandSiftError, match=message):
        api.find_objects(image, [*map(depot.region, shapes)])


def test_bad_files_of_examples_are_refused(image, tmp_path):
    whole, tensors = STORED.read_bytes(), safetensors.numpy.load_file(STORED)
    with safetensors.safe_open(STORED, "numpy") as file:
        header = file.metadata()
    for content, message in (
        (whole[:-9], "is damaged"),
        (whole.replace(b'version\\": 1', b'version\\": 2'), "newer format 2"),
        (safetensors.numpy.save(tensors), "LandSift did not write"),
        (
            safetensors.numpy.save(tensors | {"examples.shape": np.full((3, 3), np.nan)}, header),
            "is damaged",
        ),
    ):
        (path := tmp_path / "a.safetensors").write_bytes(content)
        with pytest.raises(api.LandSiftError, match=message):
            api.find_objects(image, options=api.ObjectOptions(saved_examples=str(path)))


@pytest.mark.parametrize("stage", ["Reading the image", "Outlining candidates"])
def test_a_cancel_closes_no_file_under_a_thread(image, stage, tmp_path, monkeypatch):
    monkeypatch.setenv("LANDSIFT_CACHE", str(tmp_path))
    monkeypatch.setenv("LANDSIFT_THREADS", "2")
    clear_caches()
    encode, close = DenseFeatures._encode, DenseFeatures.__exit__
    notes, encoding, at_closing = [], [], []

    def slowly(dense, *corner):
        encoding.append(corner)
        time.sleep(0.3)
        tokens = encode(dense, *corner)
        encoding.pop()
        return tokens

    def watched(dense, *failure):
        at_closing.append(len(encoding))
        return close(dense, *failure)

    def cancel_while_encoding(_, note=""):
        notes.append(note)
        if encoding and stage in "".join(notes):
            raise api.Cancelled

    monkeypatch.setattr(DenseFeatures, "_encode", slowly)
    monkeypatch.setattr(DenseFeatures, "__exit__", watched)
    with pytest.raises(api.Cancelled):
        api.find_objects(image, depot.boxes(), progress=cancel_while_encoding)
    assert at_closing == [0, 0]
