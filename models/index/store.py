"""Write an index to disk, and open one, checking that it is complete."""

from __future__ import annotations

import gc
import os
import secrets
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError

from ...cache import Cache, clear_caches
from ...errors import LandSiftError
from ...imagery.fingerprint import sampled_digest
from ...imagery.writing import write_atomically
from ...progress import Progress, silent
from ..vectors import Vectors
from .codes import PLANES, Code
from .hashing import Hasher
from .index import Index
from .integer import SortedKeys, fit_keys, tile_keys
from .manifest import (
    FORMAT_VERSION,
    Contents,
    DataFile,
    Manifest,
    damaged,
    data_folder,
    read_manifest,
    write_manifest,
)
from .shard import SHARD_ROWS, TILE, Shard, Tiles, layout, pack
from .trust import check_local

# Tiles for the collection's mean and principal components: 61 MB with the default encoder.
_HASH_SAMPLE = 20_000
# Bytes that opening an index may read to check its shards, however large it is.
_CHECK_BUDGET = 8 * 2**20
# Find anomalies has two dates open at once.
_indexes: Cache[Index] = Cache(2)
# Each shard has at least a page checked, however many share the budget.
_MIN_CHECK_BYTES = 2**12


class Embeddings(Protocol):
    """Batches of tiles with their vectors, which can be gone through twice."""

    def __len__(self) -> int:
        """Count the tiles."""

    def __iter__(self) -> Iterator[tuple[Tiles, NDArray[np.float16]]]: ...


@dataclass(frozen=True)
class Batch:
    """Embeddings that are all in memory."""

    tiles: Tiles
    vectors: NDArray[np.floating[Any]]

    def __len__(self) -> int:
        return len(self.tiles)

    def __iter__(self) -> Iterator[tuple[Tiles, NDArray[np.float16]]]:
        yield self.tiles, self.vectors.astype(np.float16, copy=False)


def write_index(
    path: Path,
    contents: Contents,
    embeddings: Embeddings,
    progress: Progress = silent,
    code: Code = PLANES,
) -> None:
    """Write new data files, then switch the manifest to them: until then the old index stands."""
    folder, budget = data_folder(path), _budget(-(-len(embeddings) // SHARD_ROWS))
    written: list[Path] = []

    def store(suffix: str, rows: int, content: bytes | memoryview) -> DataFile:
        written.append(file := folder / f"{secrets.token_hex(8)}.{suffix}")
        write_atomically(file, content)
        return DataFile(file.name, rows, sampled_digest(file, budget))

    try:
        sample = _sample(embeddings, progress)
        # Dividing by n + 1 keeps the only tile of an index from being centred to zero.
        hasher = code.hasher(sample, sample.sum(axis=0) / (len(sample) + 1))
        matrix = np.vstack([hasher.centre, hasher.planes]).astype("<f4")
        hash_file = store("hash", len(matrix), matrix.tobytes())
        shards: list[DataFile] = []
        for tiles, vectors in _regrouped(embeddings, len(hasher.centre)):
            progress(len(shards) * SHARD_ROWS / len(embeddings))
            shards.append(store("shard", len(tiles), pack(tiles, vectors, hasher)))
        keys = model = None
        if code.kind == "integer":
            rasters = [source.raster for source in contents.sources]
            everything = np.concatenate([tiles for tiles, _ in embeddings])
            code = Code("integer", code.tensors or fit_keys(rasters, everything, progress))
            content = SortedKeys.pack(tile_keys(code.tensors, rasters, everything, progress))
            keys = store("keys", len(everything), content)
        if code.tensors:
            content = safetensors.numpy.save(code.tensors)
            model = store("model", len(content), content)
        shape = (len(hasher.centre), len(hasher.planes), hash_file, tuple(shards))
        write_manifest(
            path,
            Manifest("landsift-index", FORMAT_VERSION, *shape, contents, code.kind, model, keys),
        )
    except LandSiftError:
        _remove(written)
        raise
    stale = (file for file in folder.iterdir() if file not in written)
    _remove(
        [file for file in stale if file.suffix in (".hash", ".shard", ".model", ".keys", ".part")]
    )


def open_index(path: str | os.PathLike[str], check_imagery: bool = True) -> Index:
    """Open an index whose imagery is unchanged. It stays mapped while its files stay the same."""
    path = Path(os.path.abspath(path))
    versions = []
    for file in (path, *sorted(data_folder(path).glob("*.*"))):
        with suppress(OSError):
            status = file.stat()
            versions.append((status.st_ino, status.st_size, status.st_mtime_ns))
    index = _indexes.get((path, *versions), lambda: _open(path))
    for source in index.sources if check_imagery else ():
        source.check_unchanged()
    return index


def close_indexes() -> None:
    """Let go of the indexes, and of their rasters, that searches have kept open."""
    clear_caches()
    gc.collect()


def _open(path: Path) -> Index:
    manifest = read_manifest(path)
    check_local(manifest.contents, path)
    folder, budget = data_folder(path), _budget(len(manifest.shards))
    if not folder.is_dir():
        raise LandSiftError(
            f'The index "{path}" lacks its folder "{folder.name}"; '
            "keep the two together, or build the index again."
        )

    def checked(file: DataFile, size: int) -> Path:
        location = folder / file.name
        if not location.is_file():
            raise damaged(path, f"{file.name} is missing")
        if location.stat().st_size != size or sampled_digest(location, budget) != file.digest:
            raise damaged(path, f"{file.name} is cut short or altered")
        return location

    dimensions, bits = manifest.dimensions, manifest.bits
    matrix = np.fromfile(checked(manifest.hash, (1 + bits) * dimensions * 4), "<f4")
    code, keys = Code(manifest.code), None
    try:
        if manifest.model:
            content = checked(manifest.model, manifest.model.rows).read_bytes()
            code = Code(manifest.code, safetensors.numpy.load(content))
        layers = code.layers(dimensions)
        if not np.isfinite(matrix).all() or (layers and len(layers[-1][1]) > bits):
            raise ValueError(bits)
    except (SafetensorError, ValueError) as error:
        raise damaged(path, "its hash cannot be read") from error
    if manifest.keys:
        if manifest.keys.rows != sum(shard.rows for shard in manifest.shards):
            raise damaged(path, "its keys do not fit its tiles")
        keys = SortedKeys(checked(manifest.keys, 16 * manifest.keys.rows), manifest.keys.rows)
    hasher = Hasher(matrix[:dimensions], matrix[dimensions:].reshape(bits, dimensions), layers)
    sizes = np.array([(s.scene.width, s.scene.height) for s in manifest.contents.sources])
    shards = [
        Shard(checked(file, layout(file.rows, dimensions, bits).itemsize), file.rows, hasher, sizes)
        for file in manifest.shards
    ]
    return Index(path, manifest.contents, hasher, shards, code, keys)


def _budget(shard_count: int) -> int:
    return max(_CHECK_BUDGET // shard_count, _MIN_CHECK_BYTES)


def _sample(embeddings: Embeddings, progress: Progress) -> Vectors:
    count = len(embeddings)
    every, seen, sample = 1 + count // _HASH_SAMPLE, 0, []
    for _, vectors in embeddings:
        progress(0)
        sample.append(vectors[-seen % every :: every].astype(np.float32))
        seen += len(vectors)
    return np.vstack(sample)


def _regrouped(
    embeddings: Embeddings, dimensions: int
) -> Iterator[tuple[Tiles, NDArray[np.float16]]]:
    """Yield a shard's worth at a time, in buffers that the next one overwrites."""
    rows, filled = min(len(embeddings), SHARD_ROWS), 0
    tile_buffer, vector_buffer = np.empty(rows, TILE), np.empty((rows, dimensions), np.float16)
    for tiles, vectors in embeddings:
        start = 0
        while taken := min(len(tiles) - start, rows - filled):
            tile_buffer[filled : filled + taken] = tiles[start : start + taken]
            vector_buffer[filled : filled + taken] = vectors[start : start + taken]
            start, filled = start + taken, (filled + taken) % rows
            if filled == 0:
                yield tile_buffer, vector_buffer
    if filled:
        yield tile_buffer[:filled], vector_buffer[:filled]


def _remove(files: list[Path]) -> None:
    for file in files:
        # Windows keeps a file that a search has mapped; the next build retries.
        with suppress(OSError):
            file.unlink()
