"""The rasters behind an index: finding them after a move, and noticing when they change."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from affine import Affine

from ...errors import LandSiftError
from ...imagery.datasets import container_of
from ...imagery.fingerprint import Fingerprint, pixel_digest, pixel_files, relative
from ...imagery.pixel_grid import PixelGrid
from ...imagery.raster import Band, Raster, Stretch
from ...imagery.sources.describe import describe_source
from ...imagery.sources.selection import select_bands
from ...options.destinations import file_key
from ...options.encoder import RGB
from ...options.inputs import RasterInput
from ...progress import Progress, counted


@dataclass(frozen=True)
class RasterRecord:
    """A `Raster` as a manifest stores it. The field names are part of the format.

    With `is_container`, `path` is a product or an archive, and `bands` count among its bands.
    """

    path: str
    width: int
    height: int
    geotransform: tuple[float, float, float, float, float, float] | None
    crs: str | None
    band_count: int
    bands: tuple[int, ...]
    kind: str
    nodata: tuple[float, ...]
    stretch: Stretch | None = None
    bands_chosen: bool = False
    is_container: bool = False
    radar: tuple[str, float] | None = None

    @classmethod
    def of(cls, raster: Raster) -> RasterRecord:
        grid, nodata = raster.grid, {value for band in raster.bands for value in band.nodata}
        return cls(
            raster.path,
            grid.width,
            grid.height,
            grid.transform.to_gdal() if grid.is_georeferenced else None,
            grid.crs,
            raster.band_count,
            raster.numbers,
            raster.kind,
            # NaN and infinity never count as data, and JSON cannot hold them.
            tuple(sorted(filter(math.isfinite, nodata))),
            raster.stretch,
            raster.bands_chosen,
            bool(raster.container),
            (first.unit, first.scale) if (first := raster.bands[0]).unit else None,
        )

    @cached_property
    def grid(self) -> PixelGrid:
        transform = Affine.from_gdal(*self.geotransform) if self.geotransform else None
        return PixelGrid.of(transform, self.crs, self.width, self.height)

    def raster(self) -> Raster:
        if self.is_container:
            raster = select_bands(describe_source(RasterInput(self.path)), self.bands, RGB)
        else:
            dtype, (unit, scale) = self.kind.replace("colour", "uint8"), self.radar or ("", 1)
            first = Band(self.path, 1, self.grid, dtype, self.nodata, scale=scale, unit=unit)
            raster = Raster.of(replace(first, number=number) for number in self.bands)
        return replace(
            raster,
            grid=self.grid,
            band_count=self.band_count,
            stretch=self.stretch,
            is_picture=self.kind == "colour",
            bands_chosen=self.bands_chosen,
        )


@dataclass(frozen=True)
class Source:
    """`relative_path` leads from the index's folder to the raster, and is tried first.

    Equal `recipe` digests mean equal tiles and embeddings of this raster.
    """

    scene: RasterRecord
    tile_size: int
    relative_path: str
    files: tuple[Fingerprint, ...]
    pixel_digest: str | None = None
    recipe: str | None = None

    def __post_init__(self) -> None:
        """A manifest may hold anything."""
        scene, names = self.scene, (file.name for file in self.files)
        limits = (scene.stretch.low, scene.stretch.high) if scene.stretch else ()
        is_colour = not scene.stretch or scene.stretch.is_8_bit
        if not (
            all(0 < length < 2**31 for length in (scene.width, scene.height, self.tile_size))
            and (len(scene.bands) in (1, 3) if is_colour else scene.bands)
            and all(0 < band <= scene.band_count for band in scene.bands)
            and all(len(values) == len(scene.bands) for values in limits)
            and all(abs(number) < 1e15 for number in scene.grid.transform)
            and not scene.grid.transform.is_degenerate
            and "\0" not in "".join([scene.path, self.relative_path, *names])
        ):
            raise ValueError(scene.path)

    @classmethod
    def of(
        cls, raster: Raster, tile_size: int, index: Path, earlier: Source | None, progress: Progress
    ) -> Source:
        """Read the raster to fingerprint it, unless it is untouched since `earlier`."""
        scene = RasterRecord.of(raster)
        folder, is_file = os.path.dirname(scene.path), os.path.isfile(scene.path)
        from_index = relative(scene.path, str(index.parent)) if is_file else scene.path
        if earlier and earlier._is_untouched():
            return cls(scene, tile_size, from_index, earlier.files, earlier.pixel_digest)
        parts = dict.fromkeys(map(container_of, raster.paths))
        paths = [*parts] if scene.is_container else pixel_files(scene.path)
        each = counted(paths, len(paths), "files noted", progress) if paths[1:] else paths
        files = tuple(Fingerprint.of(path, folder) for path in each)
        # A copy keeps what was recorded, even where that is no digest, and so keeps its recipe.
        if earlier and [f.digest for f in files] == [f.digest for f in earlier.files]:
            return cls(scene, tile_size, from_index, files, earlier.pixel_digest)
        digest = None if scene.is_container else pixel_digest(scene.path)
        return cls(scene, tile_size, from_index, files, digest)

    @cached_property
    def raster(self) -> Raster:
        return self.scene.raster()

    @property
    def paths(self) -> list[str]:
        """The files that its pixels came from."""
        return [os.path.join(os.path.dirname(self.scene.path), file.name) for file in self.files]

    def relocated(self, index: Path) -> Source:
        path = os.path.normpath(index.parent / self.relative_path)
        return replace(self, scene=replace(self.scene, path=path)) if os.path.isfile(path) else self

    def is_at(self, path: str) -> bool:
        return file_key(path) == file_key(self.scene.path)

    def _is_untouched(self) -> bool:
        folder = os.path.dirname(self.scene.path)
        untouched = all(file.is_untouched(folder) for file in self.files)
        return bool(self.files) and untouched and not self._has_new_mask()

    def _has_new_mask(self) -> bool:
        had_mask = any(file.name.endswith(".msk") for file in self.files)
        return bool(self.files) and not had_mask and os.path.exists(f"{self.scene.path}.msk")

    def _has_same_pixels(self) -> bool:
        try:
            return bool(self.pixel_digest) and pixel_digest(self.scene.path) == self.pixel_digest
        except LandSiftError:
            return False

    def is_unchanged(self) -> bool:
        try:
            self.check_unchanged()
        except LandSiftError:
            return False
        return True

    def check_unchanged(self) -> None:
        if self._has_new_mask():
            raise LandSiftError(
                f'"{self.scene.path}" has a new mask since it was indexed; build the index again.'
            )
        folder = os.path.dirname(self.scene.path)
        for file in self.files:
            try:
                if not file.matches(folder) and not self._has_same_pixels():
                    raise LandSiftError(
                        f'"{os.path.join(folder, file.name)}" has changed since it was indexed; '
                        "build the index again."
                    )
            except OSError as error:
                raise LandSiftError(
                    f'The indexed image "{os.path.join(folder, file.name)}" is missing; '
                    "put it back, remove it with Update index, or build the index again."
                ) from error
