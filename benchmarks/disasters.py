"""The Santa Rosa fire through the API, and what Find anomalies flags where nothing is wrong."""

import itertools
import json
import tempfile
from pathlib import Path

import numpy as np
import shapely
from rasterio.features import rasterize
from sklearn.metrics import roc_auc_score

from .. import api
from ..devtools import samples
from ..options.results import SceneMap
from .chips import interval
from .common import BANEPA, data, header, row
from .outline_sites import SITES, site

_PAIRS = ("12", "89")
_DRAWS = 600


def main() -> None:
    header("Santa Rosa, 128 px", "balanced accuracy (%)", "burnt found", "normal kept")
    row("five burnt and five intact examples", *_transfer(("burnt", "normal")))
    row("five burnt examples", *_transfer(("burnt",)))
    print()
    neighbours()
    print()
    anomalies()


def neighbours() -> None:
    """Mark three burnt buildings next to each other, and nothing else."""
    header("three neighbours, twelve draws", "destroyed found: worst", "mean", "intact kept: mean")
    for pair in _PAIRS:
        centres, results = shapely.centroid(_buildings(pair, "destroyed")), []
        for first in np.random.default_rng(0).choice(centres, 12, replace=False):
            nearest = centres[np.argsort(shapely.distance(first, centres))[:3]]
            regions = tuple(api.Region(shapely.geometry.mapping(point)) for point in nearest)
            examples = api.Examples(api.LabelledRegions(regions, ("burnt",) * 3))
            found = api.classify_few_shot(_scene(pair, "post"), examples)
            (destroyed, intact), is_burnt = _truth(pair, found), np.array(found.labels) == 0
            results.append([is_burnt[destroyed].mean(), 1 - is_burnt[intact].mean()])
        shares = (np.min(results, axis=0)[0], *np.mean(results, axis=0))
        row(f"pair {pair}", *(f"{share:.0%}" for share in shares))


def anomalies() -> None:
    header("Santa Rosa", "AUROC", "destroyed flagged", "intact flagged", "named")
    for pair, has_before in itertools.product(_PAIRS, (True, False)):
        before = _scene(pair, "pre").raster if has_before else None
        found = api.find_anomalies(_scene(pair, "post"), before)
        destroyed, intact = _truth(pair, found)
        scores, known = np.array(found.values), destroyed | intact
        shares = (f"{(scores[which] >= 0.5).mean():.0%}" for which in (destroyed, intact))
        title = f"pair {pair}" if before else f"pair {pair}, after only"
        counts = f"{title}: {destroyed.sum()} destroyed, {intact.sum()} intact"
        auroc = roc_auc_score(destroyed[known], scores[known])
        row(counts, f"{auroc:.3f}", *shares, _named(found))
    print()
    header("flagged tiles against the outline", "IoU", "named")
    for name in SITES:
        labelled = site(name)
        image, before = (i and i.files[0] for i in (labelled.scene.image, labelled.scene.before))
        found = api.find_anomalies(api.SceneInput(image), before)
        tiles = shapely.polygons(found.corners)[np.array(found.values) >= 0.5]
        flagged = rasterize(
            [*tiles], labelled.truth.shape, transform=labelled.transform, dtype="uint8"
        )
        row(name, f"{labelled.iou(flagged > 0):.2f}", _named(found))
    print()
    header("nothing wrong", "tiles", "named")
    naip = sorted(data("ortho/naip").glob("*.tif"))
    chiapas = sorted(data("landcover/chiapas").glob("*.gtif"))
    for title, image, before in (
        ("Banepa", data(BANEPA), None),
        ("Banepa's centre", site("banepa").scene.image.files[0].path, None),
        ("Yellowstone", samples.AERIAL.fetch(), None),
        *((f"Santa Rosa {p}, before", _scene(p, "pre").raster.path, None) for p in _PAIRS),
        ("NAIP, 2010", naip[0], None),
        ("NAIP, 2020", naip[1], None),
        ("NAIP, 2010 to 2020", naip[1], naip[0]),
        ("NAIP, 2020 to 2010", naip[0], naip[1]),
        ("Palu 047, before", data("damage/palu_047/before.tif"), None),
        ("Raleigh, 2002", data("landcover/raleigh/lsat7_2002.tif"), None),
        ("Taizhou, 2000 to 2003", *(data(f"landcover/taizhou/{y}TM") for y in (2003, 2000))),
        ("Chiapas, 1999 to cloudy 2002", chiapas[1], chiapas[0]),
    ):
        earlier = api.RasterInput(str(before)) if before else None
        found = api.find_anomalies(api.SceneInput(api.RasterInput(str(image))), earlier)
        row(title, len(found.labels), _named(found))


def _file(pair: str, ending: str) -> Path:
    return data(f"ortho/santa_rosa_fire/santa-rosa-wildfire_000000{pair}_{ending}")


def _scene(pair: str, date: str) -> api.SceneInput:
    return api.SceneInput(api.RasterInput(str(_file(pair, f"{date}.tif"))))


def _named(found: SceneMap) -> str:
    return ", ".join(f"{entry.name} {entry.tiles}" for entry in found.classes)


def _buildings(pair: str, damage: str) -> np.ndarray:
    features = json.loads(_file(pair, "buildings.geojson").read_text())["features"]
    chosen = [f["geometry"] for f in features if f["properties"]["subtype"] == damage]
    return np.array([shapely.geometry.shape(geometry) for geometry in chosen])


def _truth(pair: str, found: SceneMap) -> tuple[np.ndarray, np.ndarray]:
    """A tile is destroyed if such a building's centre is in it, and intact if only others' are."""
    tiles = shapely.polygons(found.corners)
    destroyed, intact = (
        shapely.intersects(tiles, shapely.multipoints(shapely.centroid(_buildings(pair, damage))))
        for damage in ("destroyed", "no-damage")
    )
    return destroyed, intact & ~destroyed


def _transfer(names: tuple[str, ...]) -> list[str]:
    """Click buildings in the first pair, and apply the saved model to both dates of the second."""
    random, results, (first, second) = np.random.default_rng(0), [], _PAIRS
    centres = [shapely.centroid(_buildings(first, damage)) for damage in ("destroyed", "no-damage")]
    with tempfile.TemporaryDirectory() as folder:
        model, truth = Path(folder, "model.safetensors"), None
        for _ in range(_DRAWS):
            points = [p for some in centres[: len(names)] for p in random.permutation(some)[:5]]
            regions = tuple(api.Region(shapely.geometry.mapping(point)) for point in points)
            places = api.LabelledRegions(regions, tuple(np.repeat(names, 5).tolist()))
            api.classify_few_shot(_scene(first, "post"), api.Examples(places), model=model)
            after, before = (api.classify_scenes(_scene(second, d), model) for d in ("post", "pre"))
            destroyed, intact = truth = truth or _truth(second, after)
            now, then = np.array(after.labels), np.array(before.labels)
            results.append(
                [np.mean(now[destroyed] == 0), np.mean(np.append(now[intact], then) == 1)]
            )
    return [interval(np.mean(results, axis=1)), *map(interval, np.transpose(results))]
