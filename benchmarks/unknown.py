"""A federated model of the Santa Rosa fire, on ground of its classes and on other ground."""

import json
import tempfile
from pathlib import Path

import numpy as np
import shapely

from .. import api
from ..options.scenes import UNKNOWN_NAME
from .chips import interval
from .common import BANEPA, data, header, row

_PAIRS = ("12", "89")
_CLASSES = ("destroyed", "no-damage")
_DRAWS = {"auto": 10, "statistics": 1, "head": 1}
_FIRE = "ortho/santa_rosa_fire/santa-rosa-wildfire_000000{}_{}"


def main() -> None:
    elsewhere = (data(BANEPA), data("damage/palu_073/before.tif"))
    titles = ("Banepa destroyed", "without unknown", "Palu, before, destroyed", "without unknown")
    header("tiles (%)", *titles, "built-up Santa Rosa unknown", "of it, the other site's")
    for training, draws in _DRAWS.items():
        found = [_draw(api.LocalOptions(training), elsewhere) for _ in range(draws)]
        row(training, *map(interval, np.transpose(found)))


def _draw(options: api.LocalOptions, elsewhere: tuple[Path, ...]) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        files, model = (
            [Path(folder, f"{p}.safetensors") for p in _PAIRS],
            Path(folder, "m.safetensors"),
        )
        for pair, file in zip(_PAIRS, files, strict=True):
            regions, names = zip(*_buildings(pair), strict=True)
            examples = api.Examples(api.LabelledRegions(tuple(map(api.Region, regions)), names))
            api.train_local_model(examples, file, _after(pair), options=options)
        api.aggregate_models(files, model)
        shares = [
            np.mean(_names(api.classify_scenes(_scene(image), model, unknown=flag)) == "destroyed")
            for image in elsewhere
            for flag in (True, False)
        ]
        own = np.concatenate([_lost(pair, model) for pair in _PAIRS])
        other = np.concatenate(list(map(_lost, _PAIRS, files[::-1])))
    return [*shares, own.mean(), other.mean()]


def _lost(pair: str, model: Path) -> np.ndarray:
    found = api.classify_scenes(_after(pair), model)
    centres = shapely.multipoints([shapely.geometry.shape(g).centroid for g, _ in _buildings(pair)])
    return (
        _names(found)[shapely.intersects(shapely.polygons(found.corners), centres)] == UNKNOWN_NAME
    )


def _buildings(pair: str) -> list[tuple[dict, str]]:
    features = json.loads(data(_FIRE.format(pair, "buildings.geojson")).read_text())["features"]
    named = ((feature["geometry"], feature["properties"]["subtype"]) for feature in features)
    return [(geometry, name) for geometry, name in named if name in _CLASSES]


def _after(pair: str) -> api.SceneInput:
    return _scene(data(_FIRE.format(pair, "post.tif")))


def _scene(image: Path) -> api.SceneInput:
    return api.SceneInput(api.RasterInput(str(image)))


def _names(found) -> np.ndarray:
    return np.array([entry.name for entry in found.classes])[found.labels]
