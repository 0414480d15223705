"""Inputs in the forms that users bring, at sizes and in layouts that no speed was tuned on."""

import math
import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import shapely
from affine import Affine
from osgeo import gdal
from PIL import Image
from rasterio.warp import transform

from ... import api
from ...imagery.tile_grid import TileGrid
from ...models.dense.dino import load_dino
from ...models.index.shard import TILE
from ...models.index.store import Batch, open_index, write_index
from ...models.model_file import read_model, write_model
from ...models.sam.network import load_sam
from ...progress import silent
from ..common import data
from ..million import modelled
from ..planted import plant
from ..scene import repeated
from .events import make_disaster, make_parcels
from .files import CRS, PLACE, write_image, write_shapes

SIDE, ACROSS = 256, 40
GRID = api.GridOptions(SIDE, 0, 1)


def make_inputs(folder: Path, scale: int) -> None:
    """`start` is what each run begins with."""
    if (folder / "finished").exists():
        return
    gdal.UseExceptions()
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "start").mkdir(parents=True)
    _land_cover(folder, scale)
    _imagery(folder, scale)
    make_parcels(folder, scale)
    make_disaster(folder, scale)
    with patch.dict(os.environ, LANDSIFT_CACHE=str(folder / "start" / "cache")):
        _indexes(folder, scale)
        load_dino(silent), load_sam(silent)  # Their graphs are built once on a machine.
    _models(folder, scale)
    (folder / "finished").touch()


def _land_cover(folder: Path, scale: int) -> None:
    """Untiled, compressed images, and a map in degrees."""
    site, side = plant(folder, seed=7), round(2450 * math.sqrt(scale))
    sources = {"utm": (site.old_map,), "early": site.before.files, "late": site.after.files}
    for name, files in sources.items():
        paths = [file.path for file in files]
        repeated(paths, site.old_map.path, folder / f"{name}.tif", side, tiled=False)
    gdal.Warp(folder / "map.tif", folder / "utm.tif", dstSRS="EPSG:4326").Close()
    images = (api.ImageInput.of(folder / f"{name}.tif") for name in ("early", "late"))
    api.detect_change(*images, folder / "change.tif")
    drawn = api.draw_points(api.RasterInput(str(folder / "map.tif")), 1500 * scale)
    write_shapes(folder / "reference.geojson", shapely.points(drawn.places), drawn.codes)


def _imagery(folder: Path, scale: int) -> None:
    """A mosaic of 120 chips per scale: as an untiled TIFF, a JPEG 2000, and 480 files per scale."""
    files = [
        f
        for c in sorted(data("scenes/resisc12").iterdir())
        for f in sorted(c.iterdir())[: 10 * scale]
    ]
    for file in files:
        (folder / "chips" / file.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, folder / "chips" / file.parent.name)
    files = np.random.default_rng(0).permutation(files)
    chips = np.array([np.asarray(Image.open(file)) for file in files])
    mosaic = chips.reshape(-1, ACROSS, SIDE, SIDE, 3).transpose(4, 0, 2, 1, 3)
    mosaic = mosaic.reshape(3, -1, ACROSS * SIDE)
    write_image(folder / "untiled.tif", mosaic, PLACE)
    gdal.Translate(folder / "mosaic.jp2", folder / "untiled.tif", format="JP2OpenJPEG").Close()
    gdal.Warp(folder / "degrees.tif", folder / "untiled.tif", dstSRS="EPSG:4326").Close()
    (folder / "parts").mkdir()
    for top, left in np.ndindex(mosaic.shape[1] // 128, mosaic.shape[2] // 128):
        part = mosaic[:, 128 * top :, 128 * left :][:, :128, :128]
        place = PLACE @ Affine.translation(128 * left, 128 * top)
        write_image(folder / "parts" / f"{top}-{left}.tif", part, place)
    gdal.BuildVRT(folder / "parts.vrt", sorted((folder / "parts").iterdir())).Close()
    rows, columns = np.divmod(np.arange(100 * scale), ACROSS)
    middles = PLACE @ ((columns + 0.5) * SIDE, (rows + 0.5) * SIDE)
    places = shapely.points(*transform(CRS, "EPSG:4326", *middles))
    write_shapes(folder / "examples.geojson", places, [f.parent.name for f in files[: len(rows)]])


def _indexes(folder: Path, scale: int) -> None:
    """Of the VRT, of its files, and of 10,000 small tiles per scale with modelled vectors."""
    api.build_index([folder / "parts.vrt"], folder / "vrt.landsift", api.IndexOptions(GRID))
    whole = api.IndexOptions(api.GridOptions(128, 0, 1))
    api.build_index([folder / "parts"], folder / "start" / "scenes.landsift", whole)
    api.build_index(
        [folder / "untiled.tif"], path := folder / "fine.landsift", api.IndexOptions(GRID)
    )
    api.search_similar(path, api.Query(text="forest"))
    index, grid = open_index(path), api.GridOptions(28, 0, 1)
    source, real = index.sources[0], index.embeddings(np.arange(len(index)))
    rows = TileGrid.over(source.scene.grid, grid).rows()
    tiles = np.array([(0, 0, *window) for row in rows for window in row.windows()], TILE)
    contents = replace(index.contents, grid=grid, sources=(replace(source, tile_size=28),))
    write_index(path, contents, Batch(tiles, modelled(real, len(tiles), np.random.default_rng(0))))


def _models(folder: Path, scale: int) -> None:
    examples, path = api.Examples(folder=str(folder / "chips")), folder / "site.safetensors"
    api.train_local_model(examples, path, options=api.LocalOptions("statistics"))
    api.aggregate_models([path], folder / "global.safetensors")
    site, random = read_model(path), np.random.default_rng(0)
    for number in range(10 * scale):
        means = site.tensors["means"] * random.uniform(0.95, 1, site.tensors["means"].shape)
        tensors = site.tensors | {"means": means.astype("f4")}
        write_model(folder / "sites" / f"{number}.safetensors", site.header, tensors)


if __name__ == "__main__":
    make_inputs(Path(sys.argv[1]), int(sys.argv[2]))
