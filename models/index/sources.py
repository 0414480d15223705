"""The rasters behind an index: finding them after a move, and noticing when they change."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from pathlib import Path

from ...errors import LandSiftError
from ...imagery.fingerprint import Fingerprint, pixel_digest, pixel_files, relative
from ...imagery.scene import Scene


@dataclass(frozen=True)
class Source:
    """`relative_path` leads from the index's folder to the raster, and is tried first."""

    scene: Scene
    tile_size: int
    relative_path: str
    files: tuple[Fingerprint, ...]
    pixel_digest: str | None = None

    @classmethod
    def of(cls, scene: Scene, tile_size: int, index: Path) -> Source:
        folder, is_file = os.path.dirname(scene.path), os.path.isfile(scene.path)
        files = tuple(Fingerprint.of(path, folder) for path in pixel_files(scene.path))
        from_index = relative(scene.path, str(index.parent)) if is_file else scene.path
        return cls(scene, tile_size, from_index, files, pixel_digest(scene.path))

    def relocated(self, index: Path) -> Source:
        path = os.path.normpath(index.parent / self.relative_path)
        return replace(self, scene=replace(self.scene, path=path)) if os.path.isfile(path) else self

    def is_at(self, path: str) -> bool:
        try:
            return path == self.scene.path or os.path.samefile(path, self.scene.path)
        except OSError:
            return False

    def includes(self, path: Path) -> bool:
        """Tell whether writing to `path` would destroy this raster, or a part of it."""
        folder = Path(self.scene.path).parent
        return path.exists() and any(path.samefile(folder / file.name) for file in self.files)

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
