"""The speed of classifying buildings: beside a chip for each, per mark, and of 100,000."""

import os
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import rasterio
import shapely
from rasterio.windows import Window

from .. import api
from ..cache import clear_caches
from ..imagery.pixel_grid import around
from ..models.cores import core_count
from ..models.dense import dino
from ..models.encoders.identity import find_weights
from ..progress import silent
from .common import header, median_ms, row, run_process
from .damage_sites import PALU, SANTA_ROSA, DamageSite, damage_site
from .object_mosaic import mapped_part
from .scene import repeated

_CHIP, _BATCH, _PLAIN_CHIPS = 224, 16, 64
_MANY, _REPEATS = 100_000, 5
# One building in so many seldom shares a window of the encoder with another.
_SCATTERED = 20


def main() -> None:
    for part in (against_chips, many):
        with tempfile.TemporaryDirectory() as name, patch.dict(os.environ, LANDSIFT_CACHE=name):
            part(Path(name))
        print()


def against_chips(folder: Path) -> None:
    """Both have their network loaded and warm. The plain loop is timed on some, and scaled up."""
    dino.load_dino(silent)(np.zeros((1, *[dino.SIDE * dino.PATCH] * 2, 3), np.uint8))
    per_chip = _seconds_per_chip(damage_site(PALU[0]))
    header("scene", "buildings", "seconds", "a chip for each", "times as fast", "a further mark")
    for name in (*PALU, *SANTA_ROSA):
        clear_caches()
        site = damage_site(name)
        ours, plain = median_ms([site.classify]) / 1000, 2 * len(site.grades) * per_chip
        marks = site.draw(8, 0).reshape(2, -1).T.ravel()
        each = median_ms(partial(site.classify, marks[:count]) for count in range(8, 16))
        times = (f"{ours:.1f}", f"{plain:.1f}", f"{plain / ours:.1f}x", f"{each:.0f} ms")
        row(name, len(site.grades), *times)
    for step in (1, _SCATTERED):
        clear_caches()
        ours, count = _one_date(step)
        plain = count * per_chip
        times = (f"{ours:.1f}", f"{plain:.1f}", f"{plain / ours:.1f}x", "")
        row(f"Banepa, one date, 1 in {step}", count, *times)


def _one_date(step: int) -> tuple[float, int]:
    """Tell the large from the small among every so many buildings. Nothing was tuned on them."""
    place, _ = mapped_part()
    footprints = sorted(place.truth[::step], key=shapely.area)
    regions = [api.Region(shapely.geometry.mapping(each), "EPSG:4326") for each in footprints]
    marks = api.LabelledRegions((*regions[:5], *regions[-5:]), ("small",) * 5 + ("large",) * 5)
    classify = partial(api.classify_features, api.OutlineScene(place.image), regions, marks)
    return median_ms([classify]) / 1000, len(regions)


def _seconds_per_chip(site: DamageSite) -> float:
    import timm
    import torch

    torch.set_num_threads(core_count())
    weights = {"file": str(find_weights(dino.IDENTITY, silent))}
    network = timm.create_model(
        dino.IDENTITY.architecture, True, pretrained_cfg_overlay=weights, img_size=_CHIP
    ).eval()
    with rasterio.open(site.after) as image, torch.inference_mode():
        centres = shapely.get_coordinates(shapely.centroid(site.footprints[:_PLAIN_CHIPS]))
        windows = [around(*~image.transform @ tuple(centre), _CHIP) for centre in centres]

        def encode(some: list[Window]) -> None:
            chips = np.array([image.read(window=window, boundless=True) for window in some])
            network(torch.from_numpy(chips).float() / 255)

        encode(windows[:2])
        start = time.perf_counter()
        for first in range(0, len(windows), _BATCH):
            encode(windows[first : first + _BATCH])
    return (time.perf_counter() - start) / len(windows)


def many(folder: Path) -> None:
    """Palu is tiled five by five, and its footprints are strewn on it, far closer than in life."""
    from osgeo import ogr, osr

    osr.UseExceptions()
    site = damage_site(PALU[0])
    images = [
        repeated([str(path)], str(path), folder / path.name, 1024 * _REPEATS)
        for path in (site.after, site.before)
    ]
    with rasterio.open(images[0]) as image:
        places = np.random.default_rng(0).uniform(image.bounds[:2], image.bounds[2:], (_MANY, 2))
        crs = osr.SpatialReference(image.crs.to_wkt())
    with ogr.GetDriverByName("FlatGeobuf").CreateDataSource(path := folder / "many.fgb") as file:
        layer = file.CreateLayer("buildings", crs, ogr.wkbPolygon)
        for footprint, place in zip(np.resize(site.footprints, _MANY), places, strict=True):
            points = shapely.get_coordinates(footprint.exterior)
            feature = ogr.Feature(layer.GetLayerDefn())
            feature.SetGeometry(
                ogr.CreateGeometryFromWkb(shapely.Polygon(points - points[0] + place).wkb)
            )
            layer.CreateFeature(feature)
    command = ["qgis_process", "run", "landsift:classifyfeatures", f"--FEATURES={path}"]
    command += [f"--INPUT={images[0]}", f"--BEFORE={images[1]}", f"--OUTPUT={folder / 'a.gpkg'}"]
    seconds, memory, _ = run_process(command)
    header("through qgis_process", "seconds", "peak memory")
    row(f"{_MANY:,} footprints on 26 Mpx", f"{seconds:.0f}", f"{memory:.2f} GB")
