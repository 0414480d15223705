"""The labelled scenes of the outline benchmarks, and clicks on them."""

import json
import tempfile
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import rasterio
from rasterio.features import rasterize
from rasterio.windows import Window
from scipy.ndimage import distance_transform_edt

from .. import api
from ..devtools import CACHE
from .common import BANEPA, data

# Each site's class by name, and its best floor: a forest, that fused with DINOv2, an index or a
# difference with Otsu's threshold.
SITES = {
    "spain_s2": ("water", 0.72),
    "spain_s1": ("water", 0.60),
    "usa_s1": ("water", 0.91),
    "nigeria_s1": ("water", 0.91),
    "albania": ("flood", 0.58),
    "landslides_a": ("landslide", 0.65),
    "sardinia": ("flood", 0.77),
    "madeirinha": ("vegetation loss", 0.68),
}
# Names that mean nothing, so that the clicks alone decide.
UNNAMED = ("class_a", "class_b")
UNLABELLED = 255
_BANEPA_CROP = Window(4096, 4096, 2048, 2048)


@dataclass(frozen=True)
class Site:
    """`truth` is 0 for no, 1 for yes, or `UNLABELLED`. A click is a flat position in it."""

    scene: api.OutlineScene
    truth: np.ndarray
    transform: rasterio.Affine

    @cached_property
    def interiors(self) -> list[np.ndarray]:
        return [np.flatnonzero(distance_transform_edt(self.truth == n) >= 3) for n in (1, 0)]

    def draw(self, count: int, seed: int) -> list[int]:
        """Return `count` random clicks on the class, and then as many off it."""
        random = np.random.default_rng(seed)
        return [int(c) for some in self.interiors for c in random.choice(some, count, False)]

    def places(self, clicks: list[int], names: tuple[str, str] = UNNAMED) -> api.LabelledRegions:
        rows, columns = np.unravel_index(np.array(clicks, int), self.truth.shape)
        points = zip(*(self.transform @ (columns + 0.5, rows + 0.5)), strict=True)
        return api.LabelledRegions(
            tuple(api.Region({"type": "Point", "coordinates": point}) for point in points),
            tuple(names[1 - self.truth.flat[click]] for click in clicks),
        )

    def outline(self, clicks: list[int], names: tuple[str, str] = UNNAMED) -> np.ndarray:
        """Return where the job finds the first of `names`."""
        with tempfile.TemporaryDirectory() as folder:
            output, options = Path(folder, "map.tif"), api.OutlineOptions(names[:1])
            api.segment_few_shot(self.scene, output, self.places(clicks, names), options)
            with rasterio.open(output) as dataset:
                return dataset.read(1) == 1

    def iou(self, found: np.ndarray) -> float:
        yes = self.truth == 1
        return float((found & yes).sum() / (found & (self.truth != UNLABELLED) | yes).sum())

    def largest_error(self, found: np.ndarray) -> int:
        """Return the wrong pixel that lies furthest from a right one."""
        errors = (found & (self.truth == 0), ~found & (self.truth == 1))
        return int(
            np.maximum(*(distance_transform_edt(np.pad(e, 1))[1:-1, 1:-1] for e in errors)).argmax()
        )


@cache
def site(name: str) -> Site:
    if name == "banepa":
        return _banepa()
    folder = data(f"outlines/{name}")
    before = api.ImageInput.of(folder / "before.tif") if (folder / "before.tif").exists() else None
    scene = api.OutlineScene(api.ImageInput.of(folder / "after.tif"), before)
    with rasterio.open(folder / "truth.tif") as dataset:
        return Site(scene, dataset.read(1), dataset.transform)


def _banepa() -> Site:
    """Cut out the middle of the part that has footprints."""
    path = CACHE / "benchmarks" / "banepa-crop.tif"
    with rasterio.open(data(BANEPA)) as mosaic:
        transform, shape = mosaic.window_transform(_BANEPA_CROP), (2048, 2048)
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with rasterio.open(
                path, "w", "GTiff", *shape, 3, mosaic.crs, transform, "uint8", tiled=True
            ) as crop:
                crop.write(mosaic.read([1, 2, 3], window=_BANEPA_CROP))
    features = json.loads(data("ortho/banepa/buildings.geojson").read_text())["features"]
    truth = rasterize([f["geometry"] for f in features], shape, transform=transform, dtype="uint8")
    return Site(api.OutlineScene(api.ImageInput.of(path)), truth, transform)
