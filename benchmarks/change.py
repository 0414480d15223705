"""Change detection on every pair, beside a smoothed standardised difference with Otsu."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import rasterio
from scipy import ndimage
from skimage.filters import threshold_otsu
from sklearn.metrics import cohen_kappa_score

from ..api import detect_change
from . import pairs
from .common import header, row
from .pairs import UNLABELLED, Pair

_METHODS = ("LandSift", "plain difference")


def main() -> None:
    for title, sites in (("chosen on", pairs.chosen_on()), ("kept out", pairs.kept_out())):
        header(f"kappa: {title}", *_METHODS)
        for pair in sites:
            row(pair.name, *(_kappa(pair, found) for found in _both(pair)))
        print()

    header("false change without any", *_METHODS)
    for pair in pairs.without_change():
        row(pair.name, *(f"{found.mean():.1%}" for found in _both(pair)))
    print()

    taizhou, (raleigh, codes) = pairs.taizhou(), pairs.raleigh()
    waters = (
        (
            taizhou,
            np.all([d[3] < np.percentile(d[3], 4) for d in (taizhou.before, taizhou.after)], 0),
        ),
        (raleigh, ndimage.binary_erosion(codes == 6, iterations=2)),
    )
    header("flood found; marked elsewhere", *_METHODS)
    for site, water in waters:
        for share in (0.2, 0.4, 0.6):
            pair = pairs.flooded(site, water, share)
            shares = ([found[pair.truth == n].mean() for n in (1, 0)] for found in _both(pair))
            row(pair.name, *(f"{hit:.0%}; {false:.0%}" for hit, false in shares))
    print()

    header("kappa: Taizhou, moved down and right by", *_METHODS, "the log")
    for shift in ((1, -1), (2.5, 0.3), (5, 5), (-13.4, 20), (35, -20), (60, 0), (-90, 110)):
        after = ndimage.shift(taizhou.after, (0, *shift), mode="nearest")
        is_seen = ndimage.shift(np.ones(after.shape[1:]), np.negative(shift), order=0) > 0
        pair = replace(taizhou, after=after, truth=np.where(is_seen, taizhou.truth, UNLABELLED))
        notes: list[str] = []
        kappas = (_kappa(pair, found) for found in _both(pair, notes))
        row(shift, *kappas, "; ".join(note for note in notes if " px" in note))


def _both(pair: Pair, notes: list[str] | None = None) -> list[np.ndarray]:
    log = [] if notes is None else notes
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "change.tif")
        detect_change(
            *pair.files(Path(folder)), output, progress=lambda _, note="": log.append(note)
        )
        with rasterio.open(output) as result:
            return [result.read(1) == 1, _plain(pair)]


def _plain(pair: Pair) -> np.ndarray:
    before, after = (
        (date - np.nanmean(date, (1, 2), keepdims=True)) / np.nanstd(date, (1, 2), keepdims=True)
        for date in (pair.before, pair.after)
    )
    length = np.linalg.norm(after - before, axis=0)
    smoothed, valid = ndimage.gaussian_filter(np.nan_to_num(length), 1.5), ~np.isnan(length)
    return valid & (smoothed > threshold_otsu(smoothed[valid]))


def _kappa(pair: Pair, found: np.ndarray) -> str:
    labelled = (pair.truth != UNLABELLED) & ~np.isnan(pair.before[0] + pair.after[0])
    return f"{cohen_kappa_score(pair.truth[labelled] == 1, found[labelled]):.2f}"
