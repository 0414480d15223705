"""One scene, opened to give evidence for any of its windows."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from rasterio.windows import Window

from ...cache import Cache
from ...errors import LandSiftError
from ...imagery.fingerprint import file_version
from ...imagery.raster import Raster
from ...imagery.reader import Spectra
from ...imagery.sources.describe import remembered
from ...options.encoder import RGB
from ...options.outlines import OutlineScene
from ...progress import Progress, counted
from ..dense.cluster import encode_on_cluster
from ..dense.dino import WIDTH
from ..dense.features import STRIDE, DenseFeatures, picture_of
from ..landcover.block import Block, Mask, Planes
from ..landcover.study_area import StudyArea
from ..physics.clouds import CloudRule, cloud_reach
from ..physics.indices import RADAR
from ..physics.rules import Rule, fit_rule
from ..physics.sampling import (
    AFTER,
    BEFORE,
    SMALL_IMAGE,
    Dates,
    Plot,
    observed,
    sample_plots,
    sampled_values,
)
from ..vectors import Vectors, unit
from .evidence import Evidence, Tokens
from .spectra import SpectralRecipe

# In metres. On pixels of 10 m the encoder added little to the spectra, at many times the cost.
_COARSEST_FOR_ENCODER = 5
# In metres. Detail finer than this is tiles and leaves, not the things that get outlined.
_GRAIN = 0.5
# A few clicks cannot tell more directions apart than this.
TOKEN_FEATURES = 32
# Seven by seven windows: the encoder's time for them comes before the first map.
_ENCODED_PLOTS = 49
# Snow is ten times as bright as forest; bytes are at least 255 times reflectance.
_OTHER_UNIT = 20
_plots: Cache[list[Plot]] = Cache(4)
_clouds: Cache[dict[str, CloudRule]] = Cache(8)
_is_cloudy: Cache[bool] = Cache(8)
_spectra: Cache[SpectralRecipe] = Cache(8)
_rules: Cache[Rule] = Cache(16)
_pictures: Cache[Raster] = Cache(8)


@dataclass(frozen=True)
class Recipe:
    """How pixels become features.

    Attributes:
        kinds: The physical rules whose margins follow the spectral planes.
        token_axes: (1 + `TOKEN_FEATURES`, 384): the mean token, then the scene's main directions.
    """

    kinds: tuple[str, ...]
    spectra: SpectralRecipe | None = None
    token_axes: Vectors | None = None

    @property
    def key(self) -> Hashable:
        axes, spectra = self.token_axes, self.spectra
        return self.kinds, spectra and spectra.centres.tobytes(), axes is None or axes.tobytes()

    @property
    def plane_count(self) -> int:
        return len(self.plane_weights())

    @property
    def spectral_width(self) -> int:
        """How many features come before the tokens': three blurs of each plane."""
        return 3 * self.plane_count

    def plane_weights(self) -> Vectors:
        """A rule counts as much as a third of the planes that it was made from."""
        own = self.spectra.weights() if self.spectra else np.zeros(0, np.float32)
        return np.append(own, np.full(len(self.kinds), np.linalg.norm(own) / 3**0.5))


class Scene(ExitStack):
    """`key` changes with anything that changes the pixels. Files are opened only if needed."""

    def __init__(self, given: OutlineScene, progress: Progress) -> None:
        super().__init__()
        self.dates, self.progress = _described(given), progress
        self.warnings: list[str] = []
        self.grid, rasters = self.dates.grid, tuple(self.dates.rasters.values())
        paths = [path for raster in rasters for path in raster.paths]
        paths += [given.dem.path] if given.dem else []
        self.key = repr((rasters, given.dem, [*map(file_version, paths)]))
        self._plots_key, metres = self.key, self.grid.resolution
        self.is_radar = bool(set(RADAR) & set(self.dates.after.roles))
        self.step = min(max(round(_GRAIN / metres), 1), 8) if metres else 1
        # 18 pixels at 0.13 m and 10 at 3 m. Smaller patches gained little, at a far higher cost.
        self.patch = min(max(round(14 * (_GRAIN / (metres or _GRAIN)) ** 0.2), 10), 28)
        is_photo = self.dates.after.bands[0].dtype == "uint8"
        is_fine = metres <= _COARSEST_FOR_ENCODER if metres else is_photo
        self.suits_encoder = is_fine and not self.is_radar
        # Speckle leaves nothing to a single pixel of radar.
        self.widths = tuple(w * self.step | 1 for w in ((3, 7, 13) if self.is_radar else (1, 3, 9)))
        self.halo = max(self.widths[-1], self.patch + 1) + 4
        self.clouds: dict[str, CloudRule] = {}

    def warn(self, note: str) -> None:
        """Report what the user must know about the result, and keep it for the dock."""
        self.warnings.append(note)
        self.progress(0, note)

    @cached_property
    def area(self) -> StudyArea:
        return self.enter_context(self.dates.open(self.progress))

    @property
    def plots(self) -> list[Plot]:
        def read(window: Window) -> Block:
            return self.clear_part(self.area.read(window))

        return _plots.get(
            self._plots_key, lambda: sample_plots(self.dates, read, self.halo, self._plan())
        )

    def cloud_rules(self) -> dict[str, CloudRule]:
        """Return a rule for each date that has no mask, and whose bands tell cloud for sure."""

        def fit() -> dict[str, CloudRule]:
            rules = {
                name: CloudRule.of(raster, sampled_values(self.plots, name))
                for name, raster in self.dates.rasters.items()
                if not raster.masks
            }
            metres = self.grid.resolution or 0
            return {name: rule for name, rule in rules.items() if rule.can_be_sure(metres)}

        return _clouds.get(self.key, fit)

    def cloud_in(self, block: Block, rules: dict[str, CloudRule], shrink: int = 1) -> Mask:
        """Return (rows, columns): where `rules` find cloud on any date."""
        metres = (self.grid.resolution or 0) * shrink
        found = [rule.sure(block.images[name], metres) for name, rule in rules.items()]
        return np.asarray(np.logical_or.reduce(found))

    def hide_cloud(self) -> None:
        """From now on, cloud that no mask declares is unobserved, also in the sample."""
        if not (rules := self.cloud_rules()):
            return
        is_cloudy = _is_cloudy.get(
            self.key, lambda: any(self.cloud_in(plot.block, rules).any() for plot in self.plots)
        )
        self.clouds, self.key = rules, f"{self.key} without cloud"
        # The wider halo and a second sample would double the time of a clear scene.
        if is_cloudy:
            self._plots_key = self.key
            self.halo += cloud_reach(self.grid.resolution or 0)

    def clear_part(self, block: Block, shrink: int = 1) -> Block:
        """Return the block with what `hide_cloud` hides as no data."""
        if not self.clouds or not (cloud := self.cloud_in(block, self.clouds, shrink)).any():
            return block
        images = {
            name: Spectra(image.values * ~cloud, image.valid & ~cloud)
            for name, image in block.images.items()
        }
        return replace(block, images=images)

    def report_cloud(self, share: float) -> None:
        if share:
            amount = f"{share:.0%}" if share >= 0.01 else "under 1%"
            self.warn(
                f"Thick cloud hides {amount} of the map, and counts as unobserved; "
                "thin cloud and shadows need a mask"
            )

    @property
    def spectra(self) -> SpectralRecipe:
        return _spectra.get(self.key, lambda: SpectralRecipe.fit(self.dates, self.plots))

    def rule(self, kind: str) -> Rule:
        return _rules.get((self.key, kind), lambda: fit_rule(kind, self.dates, self.plots))

    def check_fits(self, spectra: SpectralRecipe, other: str) -> None:
        """Refuse a recipe from imagery of another kind. `other` names that in the message."""
        name, own = self.dates.after.name, self.spectra
        if (own.bands, own.has_terrain) != (spectra.bands, spectra.has_terrain):
            raise LandSiftError(
                f'"{name}" comes with {own.inputs}, but {other} with {spectra.inputs}; '
                "give both the same inputs, or new examples."
            )
        logged = (own.floors > 0) & (spectra.floors > 0)
        ratios = own.floors[logged] / spectra.floors[logged]
        if logged.any() and abs(np.median(np.log(ratios))) > np.log(_OTHER_UNIT):
            raise LandSiftError(
                f'"{name}" and {other} hold values in different units; '
                "scale both to reflectance with Prepare image, or give new examples."
            )

    def fit_recipe(self, kinds: Sequence[str], with_encoder: bool) -> Recipe:
        recipe = Recipe(tuple(kinds), self.spectra)
        if not with_encoder:
            return recipe
        self.progress(0, "Reading the image's texture with the dense encoder")
        dense, parts = self.dense[AFTER], []
        for plot in counted(self.plots, len(self.plots), "windows", self.progress):
            rows, columns = np.nonzero(plot.sampled)
            window = plot.block.window
            rows, columns = (
                (rows + window.row_off) // self.patch,
                (columns + window.col_off) // self.patch,
            )
            cells = Window.from_slices(
                (rows.min(), rows.max() + 1), (columns.min(), columns.max() + 1)
            )
            seen = np.unique((rows - rows.min()) * cells.width + columns - columns.min())
            parts.append(dense.read(cells).reshape(-1, WIDTH)[seen])
        return replace(recipe, token_axes=main_axes(np.vstack(parts)))

    def evidence(
        self, recipe: Recipe, block: Block, shrink: int = 1, encoded: Window | None = None
    ) -> Evidence:
        """Gather a block's evidence. With `shrink`, its pixels are that many of the scene's.

        Tokens are computed for the scene's pixels `encoded`, by default for all of the block.
        """
        valid = observed(block)
        margins = np.zeros((len(recipe.kinds), *valid.shape), np.float32)
        for margin, kind in zip(margins, recipe.kinds, strict=True):
            margin[:] = self.rule(kind).margin(block.images)
        planes, tokens = margins, None
        if recipe.spectra:
            planes = recipe.spectra.planes(block)
            planes = np.concatenate([planes, np.tanh(margins / 2)]) if recipe.kinds else planes
        rows, columns = ((np.arange(*span) + 0.5) * shrink for span in block.window.toranges())
        if recipe.token_axes is not None:
            whole = Window(*(side * shrink for side in block.window.flatten()))
            cells = self.dense[AFTER].cells_under(encoded or whole)
            places = rows / self.patch - cells.row_off, columns / self.patch - cells.col_off
            values = self._token_features(recipe.token_axes, cells)
            tokens = Tokens(values, *places, self.patch // shrink // 2 | 1)
        widths = tuple(width // shrink | 1 for width in self.widths)
        return Evidence(rows, columns, valid, planes, widths, margins, tokens)

    @cached_property
    def dense(self) -> dict[str, DenseFeatures]:
        features = {}
        for name, raster in self.dates.rasters.items():
            picture = _pictures.get((self.key, name), partial(picture_of, raster))
            features[name] = self.enter_context(DenseFeatures(picture, self.patch, self.progress))
        return features

    def encode_on(self, scheduler: str, windows: Iterable[Window], with_encoder: bool) -> None:
        """Have a Dask cluster compute the tokens of these pixels, at each date."""
        if not with_encoder:
            self.progress(0, "The cluster is not needed: spectra are quick to read here")
            return
        cells = [*map(self.dense[AFTER].cells_under, windows)]
        for dense in self.dense.values():
            encode_on_cluster(scheduler, dense, cells, self.progress)

    def _token_features(self, axes: Vectors, cells: Window) -> Planes:
        """Return the later date's main directions, and then how far it moved from the earlier."""
        strips = []
        for top in range(0, cells.height, STRIDE):  # A whole view's tokens would fill the memory.
            strip = Window(
                cells.col_off, cells.row_off + top, cells.width, min(STRIDE, cells.height - top)
            )
            now = self.dense[AFTER].read(strip) - axes[0]
            features = unit(now @ axes[1:].T)
            if BEFORE in self.dense:
                then = self.dense[BEFORE].read(strip) - axes[0]
                features = np.dstack([features, 1 - (unit(now) * unit(then)).sum(axis=2)])
            strips.append(features)
        return np.ascontiguousarray(np.moveaxis(np.vstack(strips), 2, 0))

    def _plan(self) -> list[Window]:
        """Put each plot inside one of the encoder's windows, where it would else need four."""
        if not self.suits_encoder or self.grid.width * self.grid.height <= SMALL_IMAGE:
            return []
        stride, inset, side = STRIDE * self.patch, 5 * self.patch, 10 * self.patch - 1
        corners = {
            (w.row_off // stride * stride + inset, w.col_off // stride * stride + inset)
            for w in self.grid.even_windows(_ENCODED_PLOTS, 1)
        }
        return [Window(left, top, side, side) for top, left in sorted(corners)]


def main_axes(tokens: Vectors) -> Vectors:
    """Return the mean of (n, 384) tokens, and under it their main directions."""
    mean = tokens.mean(axis=0)
    _, axes = np.linalg.eigh((tokens - mean).T @ (tokens - mean))
    return np.vstack([mean, axes.T[: -TOKEN_FEATURES - 1 : -1]])


def _as_photo(raster: Raster) -> Raster:
    """Take three unnamed bands of bytes for the colours that QGIS shows them in.

    Whether a photo's file names them is chance, and must not keep two dates or a model apart.
    """
    if len(raster.bands) != len(RGB) or any(raster.roles) or raster.bands[0].dtype != "uint8":
        return raster
    named = (replace(band, role=role) for band, role in zip(raster.bands, RGB, strict=True))
    return replace(raster, bands=tuple(named)[::-1])


def _described(given: OutlineScene) -> Dates:
    def describe() -> Dates:
        dates = Dates.of(given.image, given.before, given.dem)
        return replace(dates, rasters={n: _as_photo(each) for n, each in dates.rasters.items()})

    return remembered([image for image in (given.image, given.before) if image], given, describe)
