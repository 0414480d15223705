"""The rasters behind an index: finding them after a move, and noticing when they change."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from pathlib import Path

from ...errors import LandSiftError
from ...imagery.fingerprint import Fingerprint, pixel_digest, pixel_files, relative
from ...imagery.scene import Scene
from ...options.destinations import file_key
from ...progress import Progress, counted


@dataclass(frozen=True)
class Source:
    """`relative_path` leads from the index's folder to the raster, and is tried first.

    Equal `recipe` digests mean equal tiles and embeddings of this raster.
    """

    scene: Scene
    tile_size: int
    relative_path: str
    files: tuple[Fingerprint, ...]
    pixel_digest: str | None = None
    recipe: str | None = None

    def __post_init__(self) -> None:
        """A manifest may hold anything."""
        scene, names = self.scene, (file.name for file in self.files)
        limits = (scene.stretch.low, scene.stretch.high) if scene.stretch else ()
        if not (
            all(0 < length < 2**31 for length in (scene.width, scene.height, self.tile_size))
            and len(scene.bands) in (1, 3)
            and all(0 < band <= scene.band_count for band in scene.bands)
            and all(len(values) == len(scene.bands) for values in limits)
            and all(abs(number) < 1e15 for number in scene.transform)
            and not scene.transform.is_degenerate
            and "\0" not in "".join([scene.path, self.relative_path, *names])
        ):
            raise ValueError(scene.path)

    @classmethod
    def of(
        cls, scene: Scene, tile_size: int, index: Path, earlier: Source | None, progress: Progress
    ) -> Source:
        """Read the raster to fingerprint it, unless it is untouched since `earlier`."""
        folder, is_file = os.path.dirname(scene.path), os.path.isfile(scene.path)
        from_index = relative(scene.path, str(index.parent)) if is_file else scene.path
        if earlier and earlier._is_untouched():
            return cls(scene, tile_size, from_index, earlier.files, earlier.pixel_digest)
        paths = pixel_files(scene.path)
        each = counted(paths, len(paths), "files noted", progress) if paths[1:] else paths
        files = tuple(Fingerprint.of(path, folder) for path in each)
        return cls(scene, tile_size, from_index, files, pixel_digest(scene.path))

    def relocated(self, index: Path) -> Source:
        path = os.path.normpath(index.parent / self.relative_path)
        return replace(self, scene=replace(self.scene, path=path)) if os.path.isfile(path) else self

    def is_at(self, path: str) -> bool:
        return file_key(path) == file_key(self.scene.path)

    def includes(self, path: Path) -> bool:
        """Tell whether writing to `path` would destroy this raster, or a part of it."""
        folder, key = Path(self.scene.path).parent, file_key(path)
        return any(file_key(folder / file.name) == key for file in self.files)

    def _is_untouched(self) -> bool:
        folder = os.path.dirname(self.scene.path)
        had_mask = any(file.name.endswith(".msk") for file in self.files)
        return (
            bool(self.files)
            and all(file.is_untouched(folder) for file in self.files)
            and (had_mask or not os.path.exists(f"{self.scene.path}.msk"))
        )

    def _has_same_pixels(self) -> bool:
        try:
            return bool(self.pixel_digest) and pixel_digest(self.scene.path) == self.pixel_digest
        except LandSiftError:
            return False

    def check_unchanged(self) -> None:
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
