"""Rasters, places and names as users have them, through each job that takes them."""

import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from rasterio.warp import transform, transform_geom

from landsift import api
from landsift.tests import delta, depot, landscape, town, valley, village
from landsift.tests.helpers import HALF_METRE, UTM, outline, write_raster

pytestmark = pytest.mark.slow
GRID = api.IndexOptions(town.GRID)
ZONE_60, ZONE_1, DEGREES = "EPSG:32660", "EPSG:32601", "EPSG:4326"
# 180 degrees east runs through the middle of these.
[DATE_LINE], [FIJI] = transform(DEGREES, ZONE_60, [180], [-16.8])
ACROSS = Affine(0.5, 0, DATE_LINE - 192, 0, -0.5, FIJI)
PLACES = {
    "rotated": (HALF_METRE @ Affine.rotation(30), UTM),
    "south-up": (HALF_METRE @ Affine.scale(1, -1), UTM),
    "no CRS": (HALF_METRE, None),
    "feet": (Affine(1.6, 0, 6e6, 0, -1.6, 2.1e6), "EPSG:2227"),
    "across the antimeridian": (ACROSS, ZONE_60),
    "past 180 degrees": (Affine(4.7e-6, 0, 179.9982, 0, -4.5e-6, -16.8), DEGREES),
}


def cell(row, column, place):
    return outline((column * town.SIDE, row * town.SIDE, town.SIDE, town.SIDE), place)


def as_users_give(shape, crs):
    """In degrees from -180 to 180, where the raster has a CRS."""
    geometry = shapely.geometry.mapping(shape)
    if not crs:
        return api.Region(geometry)
    moved = shapely.geometry.shape(transform_geom(crs, DEGREES, geometry))
    wrapped = shapely.transform(moved, lambda xy: np.c_[(xy[:, 0] + 180) % 360 - 180, xy[:, 1]])
    return api.Region(shapely.geometry.mapping(wrapped), DEGREES)


def class_at(found, shape):
    [number] = np.flatnonzero(shapely.contains(shapely.polygons(found.corners), shape.centroid))
    return found.classes[found.labels[number]].name


@pytest.mark.parametrize(("place", "crs"), PLACES.values(), ids=PLACES)
def test_search_and_disasters_wherever_a_raster_lies(tmp_path, place, crs):
    image = write_raster(tmp_path / "a.tif", town.pixels(), place, crs)
    api.build_index([image], index := tmp_path / "a.landsift", GRID)
    burnt = cell(2, 5, place)
    result = api.search_similar(index, api.Query((as_users_give(burnt.centroid, crs),)))
    assert (shapely.Polygon(result.hits[0].corners) & burnt).area > 0.99 * burnt.area
    api.write_heatmap(index, result.heatmap, tmp_path / "heat.tif")
    with rasterio.open(tmp_path / "heat.tif") as heat:
        [[hot], [cold]] = heat.sample(c.centroid.coords[0] for c in (burnt, cell(1, 1, place)))
    assert hot > 0.3 > cold

    marks = {"火烧迹地": (2, 5), "草地": (1, 1), "森林": (0, 4)}
    points = tuple(as_users_give(cell(*at, place).centroid, crs) for at in marks.values())
    scene = api.SceneInput(index=str(index), grid=town.GRID)
    examples = api.Examples(api.LabelledRegions(points, tuple(marks)))
    found = api.classify_few_shot(scene, examples, areas=tmp_path / "areas.csv")
    assert [class_at(found, cell(*at, place)) for at in ((3, 5), (0, 0))] == ["火烧迹地", "草地"]
    assert "火烧迹地" in (tmp_path / "areas.csv").read_text("utf-8")
    assert not crs or sum(c.km2 for c in found.classes) == pytest.approx(24 * 0.064**2, rel=0.06)


@pytest.mark.parametrize(("place", "crs"), PLACES.values(), ids=PLACES)
def test_land_cover_wherever_a_raster_lies(land, tmp_path, place, crs):
    paths = (land.map.path, land.before.files[0].path, land.after.files[0].path)
    for path in paths:
        with rasterio.open(path) as dataset:
            pixels = dataset.read()
        write_raster(path, pixels, place @ Affine.scale(3.84), crs)
    extras = api.UpdateOutputs(transitions=tmp_path / "a.csv")
    api.update_landcover(land.map, land.after, tmp_path / "new.tif", land.before, extras=extras)
    assert np.mean(landscape.read(tmp_path / "new.tif") == land.truth) > 0.998
    km2 = sum(
        float(line.split(",")[-1]) for line in extras.transitions.read_text().splitlines()[1:]
    )
    assert not crs or km2 == pytest.approx(0.384**2, rel=0.06)


@pytest.mark.parametrize(("place", "crs"), PLACES.values(), ids=PLACES)
def test_outlines_and_their_assessment_and_briefing_wherever_a_raster_lies(tmp_path, place, crs):
    place, water = place @ Affine.scale(3.2), valley.FLOOD | valley.LAKE
    image = valley.optical(tmp_path / "a.tif", valley.ground(), transform=place, crs=crs)

    def clicks(*pixels):
        return tuple(as_users_give(shapely.Point(place @ pixel), crs) for pixel in pixels)

    examples = api.LabelledRegions(clicks((60, 50), (100, 150), (190, 40)), ("flood", "dry", "dry"))
    path, outputs = tmp_path / "map.tif", api.OutlineOutputs(polygons=True)
    options = api.OutlineOptions(features="spectra")
    found = api.segment_few_shot(api.OutlineScene(image), path, examples, options, outputs)
    assert valley.iou(landscape.read(path) == 1, water) > 0.95
    [flood] = [each for each in found.polygons if each.label == 0]
    assert shapely.from_wkb(flood.wkb).contains(shapely.Point(place @ (60, 50)))

    points = api.draw_points(mapped := api.RasterInput(str(path)), 5)
    drawn = tuple(as_users_give(shapely.Point(xy), crs) for xy in points.places)
    sample = api.LabelledRegions(drawn, tuple(points.names))
    assert api.assess_accuracy(mapped, sample).counts == [[5, 0], [0, 5]]
    if crs:
        houses = api.VectorInput("houses", clicks((60, 50), (100, 150)))
        _, figures = delta.report(tmp_path, mapped, image=image.files[0], assets=(houses,))
        assert figures["(whole map)", "houses", "flood", "count"] == 1
        hectares = figures["(whole map)", "(class map)", "flood", "ha"]
        assert hectares == pytest.approx(flood.hectares, rel=0.01)
        assert hectares == pytest.approx(water.sum() * 1.6**2 / 1e4, rel=0.08)


@pytest.mark.parametrize(("place", "crs"), PLACES.values(), ids=PLACES)
def test_features_and_objects_wherever_a_raster_lies(tmp_path, place, crs):
    place @= Affine.translation(300, 0)  # The antimeridian cuts the third house and a trailer.
    dates = {"after": village.pixels(village.RUINED, later=True), "before": village.pixels()}
    files = (write_raster(tmp_path / f"{name}.tif", dates[name], place, crs) for name in dates)
    scene = api.OutlineScene(*map(api.ImageInput.of, files))
    houses = [as_users_give(outline(village.window(n), place), crs) for n in range(village.COUNT)]
    found = api.classify_features(scene, houses, options=api.FeatureOptions(evidence="spectra"))
    assert village.numbers(found, "damaged") == village.RUINED

    yard = write_raster(tmp_path / "yard.tif", depot.pixels()[:, :180, :180], place, crs)
    boxes = [as_users_give(depot.on_map(depot.trailer(n).envelope, place), crs) for n in (0, 2)]
    objects = api.find_objects(api.ImageInput.of(yard), boxes)
    assert {0, 1, 2} <= set(depot.trailers_in(objects, place)) <= {0, 1, 2, 3, 4}


@pytest.mark.parametrize("west", [179.997, -180.003])
def test_a_map_in_degrees_meets_images_across_the_antimeridian(land, tmp_path, west):
    for image in (land.before, land.after):
        path = image.files[0].path
        write_raster(path, landscape.read(path), ACROSS @ Affine.scale(3.84), ZONE_60)
    codes = np.full((1, 400, 400), landscape.WATER, np.uint8)
    write_raster(land.map.path, codes, Affine(1.5e-5, 0, west, 0, -1.5e-5, -16.799), DEGREES)
    api.detect_change(land.before, land.after, tmp_path / "change.tif", grid=land.map)
    seen = landscape.read(tmp_path / "change.tif") < 2
    assert (seen.mean() > 0.9, seen.shape[1] > 230) == (True, True)


def test_scenes_on_both_sides_of_the_antimeridian_share_a_map(tmp_path):
    [x], [y] = transform(DEGREES, ZONE_1, [-179.998], [-16.8])
    first = write_raster(tmp_path / "a.tif", town.pixels(False), ACROSS, ZONE_60)
    second = write_raster(
        tmp_path / "b.tif", town.pixels(), east := Affine(0.5, 0, x, 0, -0.5, y), ZONE_1
    )
    api.build_index([first, second], index := tmp_path / "a.landsift", GRID)
    example = as_users_give(cell(2, 5, east).centroid, ZONE_1)
    result = api.search_similar(index, api.Query((example,), count=48))
    assert result.hits[0].source == str(second)
    assert np.ptp([x for hit in result.hits for x, _ in hit.corners]) < 0.01
    api.write_heatmap(index, result.heatmap, tmp_path / "heat.tif")
    assert landscape.read(tmp_path / "heat.tif").shape[1] < 20


def hidden_by(kind, path):
    """Write the town with its left third missing."""
    pixels, shown = town.pixels(), np.full((512, 768), 255, np.uint8)
    shown[:, :256] = 0
    if kind == "alpha":
        return write_raster(path, np.vstack([pixels, shown[None]]), photometric="RGB", alpha="yes")
    if kind == "mask":
        with rasterio.open(write_raster(path, pixels), "r+") as dataset:
            dataset.write_mask(shown)
        return path
    dtype, fill, is_declared = kind
    values = np.where(shown, pixels.astype(dtype) + 1, fill).astype(dtype)
    return write_raster(path, values, nodata=fill if is_declared else None)


@pytest.mark.parametrize(
    "kind",
    [
        "alpha",
        "mask",
        ("f4", np.nan, False),
        ("f4", -3.4e38, False),
        ("f8", -9.2e18, True),
        ("i2", -9999, False),
        ("u2", 0, False),
    ],
    ids=str,
)
def test_missing_ground_is_neither_indexed_nor_mapped(tmp_path, kind):
    image = hidden_by(kind, tmp_path / "a.tif")
    index = tmp_path / "a.landsift"
    assert api.build_index([image], index, GRID).tiles == 16
    found = api.find_anomalies(api.SceneInput(index=str(index), grid=town.GRID))
    assert (min(column for _, column in town.by_cell(found)), found.hidden) == (2, 8)

    scene = api.OutlineScene(api.ImageInput.of(image))
    cells = {"meadow": town.square(1, 2), "forest": town.square(0, 4), "missing": town.square(1, 0)}
    marks = [(name, cells[name].centroid) for name in ("meadow", "forest")]
    _, mapped = valley.outline(tmp_path, scene, *marks, features="spectra")
    assert (mapped["unobserved"][:, :256].all(), mapped["unobserved"].mean() < 0.34) == (True, True)
    fields = village.regions(shape.centroid.buffer(9) for shape in cells.values())
    options = api.FeatureOptions(evidence="spectra")
    classified = api.classify_features(scene, fields, valley.marks(*marks), options)
    assert village.names(classified) == ["meadow", "forest", "unobserved"]
    with pytest.raises(api.LandSiftError, match="No example lies on what"):
        api.find_objects(scene.image, fields[2:])


def test_a_raster_smaller_than_a_tile_is_one_tile(tmp_path):
    image = write_raster(tmp_path / "a.tif", town.pixels()[:, :20, :25])
    index = tmp_path / "a.landsift"
    assert api.build_index([image], index, GRID).tiles == 1
    assert len(api.search_similar(index, api.Query(image=str(image))).hits) == 1
    found = api.classify_few_shot(town.scene(image), options=api.FewShotOptions(("meadow", "sea")))
    assert shapely.Polygon(*found.corners).equals(outline((0, 0, 25, 20)))
    with pytest.raises(api.LandSiftError, match="too few to compare"):
        api.find_anomalies(town.scene(image))


@pytest.mark.parametrize(
    ("shape", "refusal"), [((1, 1), "pixels long"), ((1, 40), "narrower"), ((9, 7), "")]
)
def test_a_raster_of_a_few_pixels_is_mapped_or_refused(tmp_path, shape, refusal):
    path = write_raster(tmp_path / "a.tif", town.pixels()[:, : shape[0], : shape[1]])
    scene, whole = api.OutlineScene(api.ImageInput.of(path)), outline((0, 0, *shape[::-1]))
    found, _ = valley.outline(tmp_path, scene, ("flood", whole))
    assert sum(entry.tiles for entry in found.classes) == np.prod(shape)
    mapped = api.RasterInput(str(tmp_path / "map.tif"))
    assert api.assess_accuracy(mapped, mapped).overall == 1
    _, figures = delta.report(tmp_path, mapped, image=scene.image.files[0])
    assert ("(whole map)", "(class map)", "flood", "ha") in figures
    fields = village.regions([whole])
    classified = api.classify_features(scene, fields, valley.marks(("flood", whole)))
    assert village.names(classified) == ["flood"]
    if refusal:
        with pytest.raises(api.LandSiftError, match=refusal):
            api.find_objects(scene.image, fields)
    else:
        assert api.find_objects(scene.image, fields).count == 1


def test_a_raster_of_nothing_but_nodata_is_named_by_every_job(land, tmp_path):
    empty = landscape.write(tmp_path / "empty.tif", np.full((6, 200, 200), -1, "i2"), nodata=-1)
    no_map = api.RasterInput(str(empty), variable="1")
    image, output = api.ImageInput.of(empty), tmp_path / "a.tif"
    scene, field = api.OutlineScene(image), valley.marks(("a", valley.at(9, 9).buffer(150)))
    for job in (
        lambda: api.segment_few_shot(scene, output, field),
        lambda: api.segment_few_shot(api.OutlineScene(land.after, image), output, field),
        lambda: api.classify_features(scene, field.regions, field),
        lambda: api.find_objects(image, field.regions),
        lambda: api.report_impact(no_map, tmp_path / "a.html"),
        lambda: api.assess_accuracy(no_map, land.map),
        lambda: api.assess_accuracy(land.map, no_map),
        lambda: api.build_index([empty], tmp_path / "a.landsift"),
        lambda: api.find_anomalies(town.scene(empty)),
        lambda: api.prepare_image(image, output),
        lambda: api.detect_change(land.before, image, output),
        lambda: api.update_landcover(land.map, image, output),
        lambda: api.update_landcover(no_map, land.after, output),
        lambda: api.draw_points(no_map, 5),
    ):
        with pytest.raises(api.LandSiftError, match="nodata value"):
            job()
    assert not output.exists()


def bow_tie(left, top, side):
    return shapely.Polygon(np.array(outline((left, top, side, side)).exterior.coords)[[0, 2, 1, 3]])


def test_invalid_and_multipart_shapes_are_examples_and_areas(burnt, tmp_path):
    def region(shape):
        return api.Region(shapely.geometry.mapping(shape), UTM)

    burnt_cells = [town.square(2, 4).buffer(-5), town.square(3, 5).buffer(-5)]
    shapes = {
        "burn scar": shapely.MultiPolygon(burnt_cells),
        "meadow": bow_tie(0, 0, 256),
        "forest": shapely.MultiPoint([town.square(0, 4).centroid, town.square(1, 3).centroid]),
    }
    examples = api.Examples(api.LabelledRegions(tuple(map(region, shapes.values())), tuple(shapes)))
    found = api.classify_few_shot(town.scene(burnt), examples)
    assert town.letters(found, m="meadow", f="forest", b="burn scar") == town.LAYOUT
    area = (region(bow_tie(0, 0, 256)), region(shapes["burn scar"]))
    options = api.IndexOptions(town.GRID, area=area)
    index = tmp_path / "a.landsift"
    assert api.build_index([burnt], index, options).tiles == 6
    hits = api.search_similar(
        index, api.Query((region(bow_tie(512, 256, 128)),), area=area[1:])
    ).hits
    assert shapely.Polygon(hits[0].corners).equals(town.square(2, 4))


@pytest.mark.parametrize("name", ["multipolygon", "multipoint"])
def test_far_apart_parts_of_one_example_are_not_searched_as_the_ground_between(
    burnt, tmp_path, name
):
    api.build_index([burnt], index := tmp_path / "a.landsift", GRID)
    parts = [
        town.square(0, 3).buffer(-1),
        town.square(3, 3).buffer(-1),
        town.square(0, 5).buffer(-1),
    ]
    parts = [part.centroid for part in parts] if name == "multipoint" else parts
    many = api.Region(shapely.geometry.mapping(shapely.union_all(parts)), UTM)
    singles = tuple(api.Region(shapely.geometry.mapping(part), UTM) for part in parts)
    scores = (
        [hit.score for hit in api.search_similar(index, api.Query(regions, count=5)).hits]
        for regions in ((many,), singles)
    )
    assert np.allclose(*scores, atol=0.01)
