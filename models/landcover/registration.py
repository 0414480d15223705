"""Find how far images lie off their map and off each other, and read them moved into place."""

from __future__ import annotations

import itertools
import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from ...errors import LandSiftError
from ...imagery.classes import MAX_CODE, NO_CLASS, Codes
from ...imagery.datasets import open_raster
from ...imagery.pixel_grid import grown
from ...imagery.reader import Spectra
from ...progress import Progress
from ..cores import single_threaded_pool
from .block import Block, pixels_at
from .irmad import whitening
from .study_area import StudyArea
from .texture import canonical_correlation, detail, evened

Shift = tuple[float, float]
"""In pixels, down and right."""

# The shifts sought, in pixels. The second takes longer to read, and is tried if nothing matched.
_NEAR, _FAR = 40, 160
# A map's borders are drawn no more exactly than this, so a smaller shift against it is left alone.
MIN_SHIFT_TO_MAP = 2
# Windows are four times as wide as the reach, to overlap by most of their area. Their widths add
# up to this.
_TOTAL_WIDTH = 2560
# Covers the filters of the detail, and gives the smallest image some width.
_MARGIN = 8
# The main directions of an image's detail that are compared. More add only noise and time.
_COMPONENTS = 2
# A match counts if it is this many times as good as nine shifts in ten. Among the many far shifts
# chance does better: at 10, three of 675 unrelated pairs matched.
_MIN_PEAKS = {_NEAR: 10, _FAR: 25}
# Parallel rows and stripes match along a ridge. If staying put does this well, nothing is moved.
_AS_GOOD = 0.9
# Smaller parts of real pairs often match nowhere, as a few fields or houses fill them.
_MIN_JUDGED_PIXELS = 250**2
# The benchmarks' pairs correlate up to 0.37 when one date is moved by half its width.
_MIN_CORRELATION = 0.4
_TAG = "LANDSIFT_SHIFT"
_DATES_UNMATCHED = (
    f"Warning: the two dates do not match at any shift of up to {_FAR} px. If they are "
    "out of register by more, the change is false; georeference them first"
)
_MAP_UNMATCHED = (
    f"Warning: the image does not match the map's borders at any shift of up to {_FAR} "
    "px. That is usual for a coarse map; else check that the two lie on each other"
)


@dataclass(frozen=True)
class _Pattern:
    """The Fourier transform of the (components, rows, columns) detail of a map or an image."""

    spectrum: NDArray[np.complex64]
    shape: tuple[int, int]

    @classmethod
    def of(cls, spectra: Spectra) -> _Pattern:
        details = pixels_at(detail(spectra))
        # Seven shares no factor with the usual widths, so every column is drawn from.
        weights = whitening(np.atleast_2d(np.cov(details[:, ::7])))[-_COMPONENTS:]
        planes = weights.astype(np.float32) @ details if len(weights) else 0 * details[:1]
        rows, columns = (fft.next_fast_len(side, real=True) for side in spectra.valid.shape)
        evenly = evened(planes).reshape(-1, *spectra.valid.shape)
        return cls(fft.rfft2(evenly, (rows, columns)), (rows, columns))

    @classmethod
    def of_map(cls, codes: Codes) -> _Pattern:
        """Each class gets an arbitrary colour, since only its borders matter."""
        colours = np.random.default_rng(0).standard_normal((_COMPONENTS + 1, 257), np.float32)
        return cls.of(Spectra(colours[:, codes % 257], np.ones(codes.shape, bool)))

    def shift_onto(self, other: _Pattern, reach: int) -> Shift | None:
        """Return the shift that brings this onto `other`, or None if none clearly does."""
        down, right = (np.arange(-n, n + 1) for n in np.minimum(self.shape, 3 * reach + 3) // 3)
        scores, near = np.full((len(down), len(right)), 1e-12), np.ix_(down, right)
        for ours, theirs in itertools.product(self.spectrum, other.spectrum):
            # Squared, since a border that is bright at one date may be dark at the other.
            scores += np.square(fft.irfft2(theirs * ours.conj(), self.shape)[near], dtype=float)
        row, column = np.unravel_index(scores.argmax(), scores.shape)
        is_far = max(abs(down[row]), abs(right[column])) > 1
        if is_far and scores[len(down) // 2, len(right) // 2] >= _AS_GOOD * scores.max():
            return 0, 0
        is_inside = 0 < row < len(down) - 1 and 0 < column < len(right) - 1
        if not is_inside or scores.max() < _MIN_PEAKS[reach] * np.percentile(scores, 90):
            return None
        return (
            float(down[row] + _vertex(scores[row - 1 : row + 2, column])),
            float(right[column] + _vertex(scores[row, column - 1 : column + 2])),
        )


@dataclass(frozen=True)
class _Match:
    """Each image's move in whole pixels, the rest between the dates, and if all were placed."""

    moves: dict[str, NDArray[np.float64]]
    rest: NDArray[np.float64]
    all_matched: bool


def register(area: StudyArea, progress: Progress) -> Shift:
    """Move the area's images onto its "map", if it has one, and "after" onto "before".

    They move by whole pixels. Return the rest of the shift that brings "before" onto "after".
    """
    match = _match(area, _NEAR)
    if not match.all_matched and (far := _match(area, _FAR)).all_matched:
        match = far
    for name, (down, right) in match.moves.items():
        _move(area, name, int(down), int(right), progress)
    if not match.all_matched and len(area.images) == 1:
        progress(0, _MAP_UNMATCHED)
    elif not match.all_matched:
        _check_related(area)
        progress(0, _DATES_UNMATCHED)
    return float(match.rest[0]), float(match.rest[1])


def _check_related(area: StudyArea) -> None:
    """Refuse two dates that match at no shift, if their values do not correlate either."""
    sample = area.sample(rare_classes=False)
    clear = sample.even & sample.block.images["before"].valid & sample.block.images["after"].valid
    if clear.sum() >= _MIN_JUDGED_PIXELS and canonical_correlation(sample) < _MIN_CORRELATION:
        raise LandSiftError(
            f'"{area.images["before"].name}" and "{area.images["after"].name}" do not appear to '
            "show the same place; georeference them, or choose an area of which some is unchanged "
            "and clear."
        )


def _match(area: StudyArea, reach: int) -> _Match:
    windows = area.spread(_TOTAL_WIDTH // (4 * reach), 4 * reach)
    block = area.read_stack([grown(window, _MARGIN) for window in windows])
    with single_threaded_pool(len(block.images)) as pool:
        patterns = dict(
            zip(block.images, pool.map(_Pattern.of, block.images.values()), strict=True)
        )
    moves, matched, rest = {name: np.zeros(2) for name in patterns}, set(), np.zeros(2)
    if (codes := _map_codes(block)) is not None:
        old_map = _Pattern.of_map(codes)
        for name, pattern in patterns.items():
            if shift := pattern.shift_onto(old_map, reach):
                matched.add(name)
                moves[name] = np.rint(shift) * (np.abs(np.rint(shift)).max() >= MIN_SHIFT_TO_MAP)
    if len(patterns) == 2 and (shift := patterns["before"].shift_onto(patterns["after"], reach)):
        rest = shift + moves["after"] - moves["before"]
        if not matched or np.abs(np.rint(rest)).max() > MIN_SHIFT_TO_MAP:
            name, sign = ("before", 1) if matched == {"after"} else ("after", -1)
            moves[name] += sign * np.rint(rest)
            rest -= np.rint(rest)
        return _Match(moves, rest, all_matched=True)
    return _Match(moves, rest, all_matched=len(matched) == len(patterns))


def shift_tags(area: StudyArea, name: str) -> dict[str, str]:
    """Record in a step's output how it moved an image, so that the next step does the same."""
    down, right = area.shifts.get(name, (0, 0))
    return {_TAG: f"{down} {right} {area.images[name].name}"}


def register_as_in(area: StudyArea, earlier: str, progress: Progress) -> None:
    """Move the area's one image as the step did that wrote its map `earlier`, if one did."""
    [(name, image)], recorded = area.images.items(), None
    if (written := area.maps.get(earlier)) and area.grid.offset_in(written.grid):
        with open_raster(written.bands[0].path) as dataset:
            recorded = re.fullmatch(r"(-?\d{1,3}) (-?\d{1,3}) (.*)", dataset.tags().get(_TAG, ""))
    if recorded and recorded[3] == image.name:
        _move(area, name, int(recorded[1]), int(recorded[2]), progress)
    elif "map" in area.maps:
        register(area, progress)


def _map_codes(block: Block) -> Codes | None:
    """A map may come as a surface, where it is not known to hold classes."""
    if "map" in block.surfaces:
        return (
            np.nan_to_num(block.surfaces["map"], nan=NO_CLASS).clip(max=MAX_CODE).astype(np.int32)
        )
    return block.maps.get("map")


def _move(area: StudyArea, name: str, down: int, right: int, progress: Progress) -> None:
    area.shifts[name] = down, right
    if down or right:
        progress(
            0,
            f'"{area.images[name].name}" is out of register, and is moved '
            f"{right} px right and {down} px down",
        )


def _vertex(three: NDArray[np.float64]) -> float:
    """Return where the Gaussian through three values peaks, measured from the middle one."""
    left, middle, right = np.log(three)
    return float((right - left) / max(2 * (2 * middle - left - right), 1e-9))
