"""Outlines from clicks and from names, on labelled scenes, beside the plain methods."""

import tempfile
from functools import lru_cache
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter
from sklearn.ensemble import RandomForestClassifier

from .. import api
from ..imagery.reader import RasterReader
from ..imagery.sources.describe import describe_image
from .common import data, header, row
from .outline_sites import SITES, UNLABELLED, Site, site

_DRAWS, _FEW_DRAWS, _CORRECTIONS = 10, 3, 8


def main() -> None:
    clicks()
    print()
    names()
    print()
    absent()


def clicks() -> None:
    titles = ("best floor", "forest", "5 + 5", "area within 15 %", "1 + 1", "20 + 20")
    header("IoU", *titles, "1 + 1, then 8 on the largest error", "5 of one class", "5 + 5, named")
    rows = []
    for name, (word, floor) in {**SITES, "banepa": ("building", 0.61)}.items():
        if name == "banepa":
            row("mean of the eight", *(f"{value:.3f}" for value in np.mean(rows, axis=0)))
        labelled = site(name)
        maps = [labelled.outline(labelled.draw(5, seed)) for seed in range(_DRAWS)]
        areas = np.sum(maps, axis=(1, 2))
        few = [
            [
                *(labelled.outline(labelled.draw(count, seed)) for count in (1, 20)),
                _corrected(labelled, seed),
                labelled.outline(labelled.draw(5, seed)[:5]),
                labelled.outline(labelled.draw(5, seed), (word, "other")),
            ]
            for seed in range(_FEW_DRAWS)
        ]
        rows.append([
            floor,
            np.mean([_forest(labelled, labelled.draw(5, seed)) for seed in range(_DRAWS)]),
            np.mean([labelled.iou(found) for found in maps]),
            np.mean(np.abs(areas / np.median(areas) - 1) <= 0.15),
            *np.mean([[labelled.iou(found) for found in each] for each in few], axis=0),
        ])  # fmt: skip
        row(name, *(f"{value:.{3 if n == 2 else 2}f}" for n, value in enumerate(rows[-1])))


def names() -> None:
    header("name alone", "name", "IoU")
    scores = []
    for name, (word, _) in [*SITES.items()][:5]:
        scores.append(site(name).iou(site(name).outline([], (word, "other"))))
        row(name, word, f"{scores[-1]:.2f}")
    row("mean of the four water sites", "water", f"{np.mean(scores[:4]):.3f}")


def absent() -> None:
    """Ask for things that these scenes are not known to have."""
    words = ("flood", "burn scar", "snow")
    header("share of the observed pixels", *words)
    taizhou = [api.ImageInput.of(data(f"landcover/taizhou/{year}TM")) for year in (2003, 2000)]
    chiapas = [*map(api.ImageInput.of, sorted(data("landcover/chiapas").glob("*.gtif")))]
    landsat = api.ImageInput.of(next(data("formats/landsat8_c2l2").glob("*MTL.txt")))
    ireland = api.ImageInput.of(*sorted(data("formats/sentinel2_l2a_n0400").glob("*.jp2")))
    for title, images, asked in (
        ("Taizhou, 2000 to 2003", taizhou, words),
        ("Chiapas, 1999 to 2002", chiapas[::-1], words),
        ("Chiapas, 1999", chiapas[:1], words),
        ("Landsat 8, Colombia", [landsat], words[1:]),
        ("Sentinel-2, Ireland", [ireland], words[1:]),
        ("spain_s2", [site("spain_s2").scene.image], words[1:]),
    ):
        scene = api.OutlineScene(*images)
        row(title, *(_share(scene, word) if word in asked else "" for word in words))


def _share(scene: api.OutlineScene, name: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        options = api.OutlineOptions((name,))
        found, rest = api.segment_few_shot(scene, Path(folder, "a.tif"), options=options).classes
    return f"{found.tiles / (found.tiles + rest.tiles):.2%}"


def _corrected(labelled: Site, seed: int) -> np.ndarray:
    clicks = labelled.draw(1, seed)
    for _ in range(_CORRECTIONS):
        clicks.append(labelled.largest_error(labelled.outline(clicks)))
    return labelled.outline(clicks)


def _forest(labelled: Site, clicks: list[int]) -> float:
    """Return the IoU of 30 trees on all bands and their blur, from 3 x 3 pixels at each click."""
    features, truth = _features(labelled.scene), labelled.truth.ravel()
    around = (np.arange(-1, 2)[:, None] * labelled.truth.shape[1] + np.arange(-1, 2)).ravel()
    pixels = (np.array(clicks)[:, None] + around).ravel().clip(0, truth.size - 1)
    forest = RandomForestClassifier(30, random_state=0)
    forest.fit(features[pixels], truth[clicks].repeat(len(around)))
    some = np.s_[:: 1 + truth.size // 30_000]
    found, yes = forest.predict(features[some]) == 1, truth[some] == 1
    return float((found & yes).sum() / (found & (truth[some] != UNLABELLED) | yes).sum())


@lru_cache(maxsize=1)
def _features(scene: api.OutlineScene) -> np.ndarray:
    planes = []
    for image in filter(None, (scene.image, scene.before)):
        with RasterReader(raster := describe_image(image)) as reader:
            planes += list(reader.read(raster.grid.window).values)
    planes += [gaussian_filter(plane, 2) for plane in planes]
    return np.column_stack([plane.ravel() for plane in planes])
