"""The error of an update on Raleigh with planted changes and errors, and what each step adds."""

import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import rasterio
from sklearn.ensemble import RandomForestClassifier

from .. import api
from .common import data, header, row
from .planted import Planted, plant

_SEEDS = (101, 102, 103)


def main() -> None:
    scores = defaultdict(list)
    for seed in _SEEDS:
        with tempfile.TemporaryDirectory() as folder:
            site = plant(Path(folder), seed)
            for name, found in _maps(site, Path(folder)):
                wrong, mapped = found != site.truth, site.truth > 0
                untouched = mapped & ~site.changed & ~site.wrong
                parts = (mapped, site.changed, site.wrong, untouched)
                scores[name].append([wrong[part].mean() for part in parts])
    header("error", "whole map", "on planted changes", "on planted errors", "elsewhere")
    for name, rows in scores.items():
        row(name, *(f"{share:.1%}" for share in np.mean(rows, axis=0)))


def _maps(site: Planted, folder: Path):
    def update(before=site.before, **changes) -> np.ndarray:
        output = folder / "new.tif"
        api.update_landcover(site.old_map, site.after, output, before, replace(options, **changes))
        with rasterio.open(output) as dataset, rasterio.open(site.old_map.path) as old:
            window = dataset.window(*old.bounds).round_offsets().round_lengths()
            found = dataset.read(1, window=window, boundless=True)
        return np.where(found > 0, found, site.old)  # Past the overlap, the old map stands.

    dem = api.RasterInput(str(data("landcover/raleigh/elev_ned_30m.tif")))
    options = api.UpdateOptions(api.RefineOptions(site.legend, dem=dem))
    no_rules, no_filter = api.RefineOptions("none"), api.FilterOptions(0, 0)
    everything = api.ClassifyOptions(reclassify_all=True)
    yield "keeping the old map", site.old
    yield "a forest on all old labels", _forest(site)
    yield "LandSift", update()
    yield "without the rules", update(refine=no_rules)
    yield "without the subclass filter", update(filter=no_filter)
    yield "without either", update(refine=no_rules, filter=no_filter)
    yield "without BEFORE", update(before=None)
    yield "with band differences for change", update(change_method="band-difference")
    yield "reclassifying every pixel", update(classify=everything)
    yield "without a mapping unit", update(classify=api.ClassifyOptions(mapping_unit=1))
    yield "with the random forest", update(classify=api.ClassifyOptions("random-forest"))


def _forest(site: Planted) -> np.ndarray:
    """Predict each half of the pixels from the other: a forest would recite its own labels."""
    with rasterio.open(site.after.files[0].path) as dataset:
        pixels = dataset.read().reshape(6, -1).T
    labels, found = site.old.ravel(), site.old.ravel().copy()
    half = np.random.default_rng(0).random(len(labels)) < 0.5
    for part in (half, ~half):
        forest = RandomForestClassifier(100, min_samples_leaf=5, n_jobs=-1, random_state=0)
        known = part & (labels > 0)
        found[~part] = forest.fit(pixels[known], labels[known]).predict(pixels[~part])
    return found.reshape(site.old.shape)
