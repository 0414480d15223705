"""Inputs for outlines, features, objects and briefings."""

from pathlib import Path

import numpy as np
import rasterio
import shapely
from affine import Affine

from ..damage_sites import GRADES, PALU, SANTA_ROSA, damage_site
from .files import CRS, PLACE, write_image, write_shapes

_HALF = 512
_MARKS, _EXAMPLES, _ZONES_ACROSS = 5, 3, 10


def make_disaster(folder: Path, scale: int) -> None:
    """Stack half an xBD scene per scale, at both dates, with its buildings and marks on some."""
    dates, footprints, grades = [], [], []
    for number in range(scale):
        site, top = damage_site((*PALU, *SANTA_ROSA)[number // 2]), _HALF * (number % 2)
        with rasterio.open(site.before) as before, rasterio.open(site.after) as after:
            dates.append([image.read()[:, top : top + _HALF] for image in (before, after)])
            pixels = _moved(site.footprints, Affine.translation(0, -top) @ ~after.transform)
            inside = shapely.box(0, 0, after.width, _HALF).contains(pixels)
        footprints += [*_moved(pixels[inside], PLACE @ Affine.translation(0, _HALF * number))]
        grades += site.grades[inside].tolist()
    for name, pixels in zip(("before", "after"), np.concatenate(dates, axis=2), strict=True):
        write_image(folder / f"{name}.tif", pixels, PLACE)
    footprints, grades = np.array(footprints), np.array(grades)
    marked = np.concatenate([np.flatnonzero(grades == grade)[:_MARKS] for grade in GRADES])
    points = shapely.point_on_surface(footprints[marked])
    write_shapes(folder / "buildings.gpkg", footprints, grades, CRS)
    write_shapes(folder / "marks.gpkg", points, grades[marked], CRS)
    # Large roofs, as the work grows with the image's size in examples.
    first = footprints[: np.sum(shapely.bounds(footprints)[:, 1] > (PLACE @ (0, _HALF))[1])]
    boxes = shapely.envelope(first[np.argsort(shapely.area(first))[-2 * _EXAMPLES : -_EXAMPLES]])
    write_shapes(folder / "boxes.gpkg", boxes, ["roof"] * _EXAMPLES, CRS)


def make_parcels(folder: Path, scale: int) -> None:
    """Strew 5,000 squares per scale on the land-cover map, with its classes, and add 100 zones."""
    with rasterio.open(folder / "utm.tif") as old:
        codes, place, crs = old.read(1), old.transform, old.crs.to_wkt()
    side, random = len(codes), np.random.default_rng(0)
    rows, columns = np.divmod(random.choice(np.flatnonzero(codes), 5000 * scale, False), side)
    squares = _moved(shapely.box(columns - 2, rows - 2, columns + 3, rows + 3), place)
    labels = [f"class {code}" for code in codes[rows, columns]]
    write_shapes(folder / "parcels.gpkg", squares, labels, crs)
    write_shapes(folder / "clicks.gpkg", shapely.centroid(squares[:40]), labels[:40], crs)
    cells = [shapely.box(x, y, x + 1, y + 1) for x, y in np.ndindex(_ZONES_ACROSS, _ZONES_ACROSS)]
    zones = _moved(np.array(cells), place @ Affine.scale(side / _ZONES_ACROSS))
    write_shapes(folder / "zones.gpkg", zones, [*map(str, range(len(zones)))], crs)


def _moved(shapes: np.ndarray, transform: Affine) -> np.ndarray:
    return shapely.transform(shapes, lambda points: np.column_stack(transform @ tuple(points.T)))
